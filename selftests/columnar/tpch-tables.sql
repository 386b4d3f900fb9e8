-- SPDX-License-Identifier: GPL-2.0-only
--
-- Tables with the columns, keys and proportions of TPC-H at scale 0.01. This is
-- not dbgen: the values are hashes, and there are only six nations, so that
-- every query finds rows.

CREATE MACRO roll(seed, salt, sides) AS (hash(seed * 64 + salt) % sides::UBIGINT)::INTEGER;
CREATE MACRO pick(seed, salt, words) AS words[1 + roll(seed, salt, len(words))];
CREATE MACRO money(cents) AS (cents / 100)::DECIMAL(15, 2);
CREATE MACRO phone(nation, seed) AS (10 + nation) || '-' || (1000 + roll(seed, 0, 9000));
CREATE MACRO supplier_of(part, nth) AS 1 + (part + nth * 27) % 100;

CREATE TABLE region AS
SELECT i::INTEGER AS r_regionkey, ['AMERICA', 'ASIA', 'EUROPE'][i + 1] AS r_name
FROM range(3) r(i);

CREATE TABLE nation AS
SELECT i::INTEGER AS n_nationkey, (i // 2)::INTEGER AS n_regionkey,
	['BRAZIL', 'CANADA', 'INDIA', 'JAPAN', 'FRANCE', 'GERMANY'][i + 1] AS n_name
FROM range(6) r(i);

CREATE TABLE supplier AS
SELECT i AS s_suppkey, 'Supplier ' || i AS s_name, 'Quay ' || roll(i, 1, 999) AS s_address,
	roll(i, 2, 6) AS s_nationkey, phone(s_nationkey, i) AS s_phone,
	money(roll(i, 3, 1100000) - 100000) AS s_acctbal,
	pick(i, 4, ['prompt', 'cheap', 'small', 'Customer has Complaints']) AS s_comment
FROM range(1, 101) r(i);

CREATE TABLE customer AS
SELECT i AS c_custkey, 'Customer ' || i AS c_name, 'Lane ' || roll(i, 5, 999) AS c_address,
	roll(i, 6, 6) AS c_nationkey, phone(c_nationkey, i) AS c_phone,
	money(roll(i, 7, 1100000) - 100000) AS c_acctbal,
	pick(i, 8, ['AUTOMOBILE', 'BUILDING', 'FURNITURE', 'HOUSEHOLD', 'MACHINERY']) AS c_mktsegment,
	pick(i, 9, ['new', 'loyal', 'late']) AS c_comment
FROM range(1, 1501) r(i);

CREATE TABLE part AS
SELECT i AS p_partkey,
	pick(i, 10, ['forest', 'green', 'ivory', 'navy', 'plum', 'tan']) || ' ' ||
		pick(i, 11, ['green', 'lace', 'mint', 'rose', 'sky', 'snow']) AS p_name,
	'Manufacturer#' || (1 + roll(i, 12, 3)) AS p_mfgr,
	'Brand#' || (1 + roll(i, 12, 3)) || (2 + roll(i, 13, 3)) AS p_brand,
	pick(i, 14, ['ECONOMY', 'MEDIUM', 'PROMO']) || ' ' ||
		pick(i, 15, ['ANODIZED', 'POLISHED']) || ' ' ||
		pick(i, 16, ['BRASS', 'STEEL', 'TIN']) AS p_type,
	1 + roll(i, 17, 25) AS p_size,
	pick(i, 18, ['SM', 'MED', 'LG']) || ' ' ||
		pick(i, 19, ['BAG', 'BOX', 'CASE', 'PACK']) AS p_container
FROM range(1, 2001) r(i);

CREATE TABLE partsupp AS
SELECT 1 + i // 4 AS ps_partkey, supplier_of(ps_partkey, i % 4) AS ps_suppkey,
	1 + roll(i, 20, 9999) AS ps_availqty, money(100 + roll(i, 21, 99900)) AS ps_supplycost
FROM range(8000) r(i);

-- A third of the customers have no order.
CREATE TABLE orders AS
SELECT i AS o_orderkey, (1 + roll(i, 22, 1000) * 3 // 2)::BIGINT AS o_custkey,
	pick(i, 23, ['F', 'O', 'P']) AS o_orderstatus,
	money(100000 + roll(i, 24, 40000000)) AS o_totalprice,
	DATE '1992-01-01' + roll(i, 25, 2400) AS o_orderdate,
	pick(i, 26, ['1-URGENT', '2-HIGH', '3-MEDIUM', '4-NOT SPECIFIED', '5-LOW']) AS o_orderpriority,
	0 AS o_shippriority,
	pick(i, 27, ['plain', 'special', 'requests', 'special late requests']) AS o_comment
FROM range(1, 15001) r(i);

CREATE TABLE lineitem AS
SELECT o_orderkey AS l_orderkey, (1 + roll(i, 29, 2000))::BIGINT AS l_partkey,
	supplier_of(l_partkey, roll(i, 30, 4)) AS l_suppkey,
	money(100 * (1 + roll(i, 31, 50))) AS l_quantity,
	money(l_quantity * (90000 + l_partkey * 7)) AS l_extendedprice,
	money(roll(i, 32, 11)) AS l_discount, money(roll(i, 33, 9)) AS l_tax,
	pick(i, 34, ['A', 'N', 'R']) AS l_returnflag, pick(i, 35, ['F', 'O']) AS l_linestatus,
	o_orderdate + 1 + roll(i, 36, 121) AS l_shipdate,
	o_orderdate + 30 + roll(i, 37, 61) AS l_commitdate,
	l_shipdate + 1 + roll(i, 38, 30) AS l_receiptdate,
	pick(i, 39, ['COLLECT COD', 'DELIVER IN PERSON', 'NONE']) AS l_shipinstruct,
	pick(i, 40, ['AIR', 'MAIL', 'RAIL', 'REG AIR', 'SHIP', 'TRUCK']) AS l_shipmode
FROM (SELECT *, o_orderkey * 8 + line AS i FROM orders, range(7) r(line)
	WHERE line <= roll(o_orderkey, 28, 7));
