-- SPDX-License-Identifier: MIT
-- A made-up shop for the demo and the benchmark: 100,000 products and 500,000
-- orders. Load it with: tidegate query - < shop.sql

CREATE TABLE products (
	id INTEGER PRIMARY KEY,
	name TEXT NOT NULL,
	category TEXT NOT NULL,
	price REAL NOT NULL CHECK (price >= 0),
	stock INTEGER NOT NULL
);

CREATE TABLE orders (
	id INTEGER PRIMARY KEY,
	product_id INTEGER NOT NULL REFERENCES products,
	quantity INTEGER NOT NULL CHECK (quantity > 0),
	placed TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

WITH RECURSIVE
	counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 100000),
	materials(k, material) AS (VALUES
		(0, 'Brass'), (1, 'Oak'), (2, 'Canvas'), (3, 'Stainless steel'),
		(4, 'Bronze'), (5, 'Nylon'), (6, 'Galvanised')),
	kinds(k, kind, category) AS (VALUES
		(0, 'cleat', 'deck'), (1, 'shackle', 'rigging'),
		(2, 'lantern', 'cabin'), (3, 'hinge', 'hardware'),
		(4, 'fender', 'mooring'), (5, 'block', 'rigging'),
		(6, 'hatch cover', 'deck'), (7, 'bucket', 'cabin'))
INSERT INTO products
SELECT n, material || ' ' || kind || ' no. ' || n, category,
	(199 + n * 7919 % 49800) / 100.0, n * 104729 % 750
FROM counter
CROSS JOIN materials ON materials.k = n % 7
CROSS JOIN kinds ON kinds.k = n % 8;

WITH RECURSIVE
	counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 500000)
INSERT INTO orders
SELECT n, 1 + n * 48271 % 99991, 1 + n * 31 % 9,
	datetime(1735689600 + n * 60, 'unixepoch')
FROM counter;
