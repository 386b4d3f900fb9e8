-- SPDX-License-Identifier: GPL-2.0-only
--
-- The 22 questions of TPC-H in our own wording, with the joins, subqueries and
-- groups that they have there. A blank line ends each. Every order is total.

-- 1. Pricing summary
SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
	sum(l_extendedprice * (1 - l_discount)),
	sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
	avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
FROM lineitem WHERE l_shipdate <= DATE '1998-06-01' - INTERVAL 90 DAY
GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus

-- 2. The cheapest supplier of each part in a region
SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
FROM part, supplier, partsupp, nation, region
WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey AND s_nationkey = n_nationkey
	AND n_regionkey = r_regionkey AND r_name = 'EUROPE' AND p_size = 15
	AND p_type LIKE '%BRASS'
	AND ps_supplycost = (SELECT min(ps_supplycost) FROM partsupp, supplier, nation, region
		WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey
			AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
			AND r_name = 'EUROPE')
ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100

-- 3. The most valuable orders that wait to be shipped
SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS worth, o_orderdate, o_shippriority
FROM customer, orders, lineitem
WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND c_mktsegment = 'BUILDING'
	AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
GROUP BY l_orderkey, o_orderdate, o_shippriority
ORDER BY worth DESC, o_orderdate, l_orderkey LIMIT 10

-- 4. Orders with a late line, by priority
SELECT o_orderpriority, count(*) FROM orders
WHERE o_orderdate >= DATE '1993-07-01' AND o_orderdate < DATE '1993-07-01' + INTERVAL 3 MONTH
	AND EXISTS (SELECT * FROM lineitem
		WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
GROUP BY o_orderpriority ORDER BY o_orderpriority

-- 5. Trade within each nation
SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS worth
FROM customer, orders, lineitem, supplier, nation, region
WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
	AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey
	AND n_regionkey = r_regionkey AND r_name = 'ASIA'
	AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1994-01-01' + INTERVAL 1 YEAR
GROUP BY n_name ORDER BY worth DESC

-- 6. What some discounts cost
SELECT sum(l_extendedprice * l_discount) FROM lineitem
WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1994-01-01' + INTERVAL 1 YEAR
	AND l_discount BETWEEN 0.06 - 0.01 AND 0.06 + 0.01 AND l_quantity < 24

-- 7. Trade between two nations
SELECT seller, buyer, shipped, sum(worth)
FROM (SELECT a.n_name AS seller, b.n_name AS buyer, extract(year FROM l_shipdate) AS shipped,
		l_extendedprice * (1 - l_discount) AS worth
	FROM supplier, lineitem, orders, customer, nation a, nation b
	WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
		AND s_nationkey = a.n_nationkey AND c_nationkey = b.n_nationkey
		AND ((a.n_name = 'FRANCE' AND b.n_name = 'GERMANY')
			OR (a.n_name = 'GERMANY' AND b.n_name = 'FRANCE'))
		AND l_shipdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31') AS trade
GROUP BY seller, buyer, shipped ORDER BY seller, buyer, shipped

-- 8. A nation's share of a market
SELECT ordered, sum(CASE WHEN seller = 'BRAZIL' THEN worth ELSE 0 END) / sum(worth)
FROM (SELECT extract(year FROM o_orderdate) AS ordered, b.n_name AS seller,
		l_extendedprice * (1 - l_discount) AS worth
	FROM part, supplier, lineitem, orders, customer, nation a, nation b, region
	WHERE p_partkey = l_partkey AND s_suppkey = l_suppkey AND l_orderkey = o_orderkey
		AND o_custkey = c_custkey AND c_nationkey = a.n_nationkey
		AND a.n_regionkey = r_regionkey AND s_nationkey = b.n_nationkey
		AND r_name = 'AMERICA' AND p_type = 'ECONOMY ANODIZED STEEL'
		AND o_orderdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31') AS market
GROUP BY ordered ORDER BY ordered

-- 9. Profit on a line of parts
SELECT seller, ordered, sum(profit)
FROM (SELECT n_name AS seller, extract(year FROM o_orderdate) AS ordered,
		l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity AS profit
	FROM part, supplier, lineitem, partsupp, orders, nation
	WHERE s_suppkey = l_suppkey AND ps_suppkey = l_suppkey AND ps_partkey = l_partkey
		AND p_partkey = l_partkey AND o_orderkey = l_orderkey
		AND s_nationkey = n_nationkey AND p_name LIKE '%green%') AS sales
GROUP BY seller, ordered ORDER BY seller, ordered DESC

-- 10. Customers who return the most
SELECT c_custkey, c_name, sum(l_extendedprice * (1 - l_discount)) AS lost, c_acctbal, n_name,
	c_address, c_phone, c_comment
FROM customer, orders, lineitem, nation
WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND c_nationkey = n_nationkey
	AND l_returnflag = 'R' AND o_orderdate >= DATE '1993-10-01'
	AND o_orderdate < DATE '1993-10-01' + INTERVAL 3 MONTH
GROUP BY c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment
ORDER BY lost DESC, c_custkey LIMIT 20

-- 11. The stock that matters in a nation
SELECT ps_partkey, sum(ps_supplycost * ps_availqty) AS worth FROM partsupp, supplier, nation
WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY'
GROUP BY ps_partkey
HAVING sum(ps_supplycost * ps_availqty) > (SELECT sum(ps_supplycost * ps_availqty) * 0.002
	FROM partsupp, supplier, nation
	WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY')
ORDER BY worth DESC, ps_partkey

-- 12. Late lines, by mode and priority
SELECT l_shipmode,
	sum(CASE WHEN o_orderpriority = '1-URGENT' OR o_orderpriority = '2-HIGH' THEN 1 ELSE 0 END),
	sum(CASE WHEN o_orderpriority <> '1-URGENT' AND o_orderpriority <> '2-HIGH' THEN 1 ELSE 0 END)
FROM orders, lineitem
WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP')
	AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate
	AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1994-01-01' + INTERVAL 1 YEAR
GROUP BY l_shipmode ORDER BY l_shipmode

-- 13. Customers, by their number of orders
SELECT placed, count(*) AS customers
FROM (SELECT c_custkey, count(o_orderkey) FROM customer
	LEFT OUTER JOIN orders ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
	GROUP BY c_custkey) AS counts (c_custkey, placed)
GROUP BY placed ORDER BY customers DESC, placed DESC

-- 14. The effect of a promotion
SELECT 100.00 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice * (1 - l_discount) ELSE 0 END)
	/ sum(l_extendedprice * (1 - l_discount))
FROM lineitem, part
WHERE l_partkey = p_partkey AND l_shipdate >= DATE '1995-09-01'
	AND l_shipdate < DATE '1995-09-01' + INTERVAL 1 MONTH

-- 15. The top supplier of a quarter
WITH takings (seller, worth) AS (
	SELECT l_suppkey, sum(l_extendedprice * (1 - l_discount)) FROM lineitem
	WHERE l_shipdate >= DATE '1996-01-01' AND l_shipdate < DATE '1996-01-01' + INTERVAL 3 MONTH
	GROUP BY l_suppkey)
SELECT s_suppkey, s_name, s_address, s_phone, worth FROM supplier, takings
WHERE s_suppkey = seller AND worth = (SELECT max(worth) FROM takings) ORDER BY s_suppkey

-- 16. How many can supply each kind of part
SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) AS suppliers FROM partsupp, part
WHERE p_partkey = ps_partkey AND p_brand <> 'Brand#34' AND p_type NOT LIKE 'MEDIUM POLISHED%'
	AND p_size IN (3, 9, 14, 19, 23)
	AND ps_suppkey NOT IN (SELECT s_suppkey FROM supplier
		WHERE s_comment LIKE '%Customer%Complaints%')
GROUP BY p_brand, p_type, p_size ORDER BY suppliers DESC, p_brand, p_type, p_size

-- 17. What small orders bring in a year
SELECT sum(l_extendedprice) / 7.0 FROM lineitem, part
WHERE p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
	AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem WHERE l_partkey = p_partkey)

-- 18. The largest orders
SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, sum(l_quantity)
FROM customer, orders, lineitem
WHERE c_custkey = o_custkey AND o_orderkey = l_orderkey
	AND o_orderkey IN (SELECT l_orderkey FROM lineitem
		GROUP BY l_orderkey HAVING sum(l_quantity) > 260)
GROUP BY c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice
ORDER BY o_totalprice DESC, o_orderdate, o_orderkey LIMIT 100

-- 19. Takings from three kinds of part, sent by air
SELECT sum(l_extendedprice * (1 - l_discount)) FROM lineitem, part
WHERE (p_partkey = l_partkey AND p_brand = 'Brand#12' AND p_size BETWEEN 1 AND 5
		AND p_container IN ('SM CASE', 'SM BOX', 'SM PACK') AND l_quantity BETWEEN 1 AND 11
		AND l_shipmode IN ('AIR', 'REG AIR') AND l_shipinstruct = 'DELIVER IN PERSON')
	OR (p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_size BETWEEN 1 AND 10
		AND p_container IN ('MED BAG', 'MED BOX', 'MED PACK') AND l_quantity BETWEEN 10 AND 20
		AND l_shipmode IN ('AIR', 'REG AIR') AND l_shipinstruct = 'DELIVER IN PERSON')
	OR (p_partkey = l_partkey AND p_brand = 'Brand#34' AND p_size BETWEEN 1 AND 15
		AND p_container IN ('LG CASE', 'LG BOX', 'LG PACK') AND l_quantity BETWEEN 20 AND 30
		AND l_shipmode IN ('AIR', 'REG AIR') AND l_shipinstruct = 'DELIVER IN PERSON')

-- 20. Suppliers with too much of some parts
SELECT s_name, s_address FROM supplier, nation
WHERE s_nationkey = n_nationkey AND n_name = 'CANADA'
	AND s_suppkey IN (SELECT ps_suppkey FROM partsupp
		WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
			AND ps_availqty > (SELECT 400 * sum(l_quantity) FROM lineitem
				WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey
					AND l_shipdate >= DATE '1994-01-01'
					AND l_shipdate < DATE '1994-01-01' + INTERVAL 1 YEAR))
ORDER BY s_name

-- 21. Suppliers who alone kept an order waiting
SELECT s_name, count(*) AS waits FROM supplier, lineitem late, orders, nation
WHERE s_suppkey = late.l_suppkey AND o_orderkey = late.l_orderkey AND o_orderstatus = 'F'
	AND late.l_receiptdate > late.l_commitdate AND s_nationkey = n_nationkey AND n_name = 'JAPAN'
	AND EXISTS (SELECT * FROM lineitem other
		WHERE other.l_orderkey = late.l_orderkey AND other.l_suppkey <> late.l_suppkey)
	AND NOT EXISTS (SELECT * FROM lineitem too
		WHERE too.l_orderkey = late.l_orderkey AND too.l_suppkey <> late.l_suppkey
			AND too.l_receiptdate > too.l_commitdate)
GROUP BY s_name ORDER BY waits DESC, s_name LIMIT 100

-- 22. Rich customers who have never ordered
SELECT code, count(*), sum(c_acctbal)
FROM (SELECT substring(c_phone FROM 1 FOR 2) AS code, c_acctbal FROM customer
	WHERE substring(c_phone FROM 1 FOR 2) IN ('10', '12', '13', '15')
		AND c_acctbal > (SELECT avg(c_acctbal) FROM customer
			WHERE c_acctbal > 0.00 AND substring(c_phone FROM 1 FOR 2) IN ('10', '12', '13', '15'))
		AND NOT EXISTS (SELECT * FROM orders WHERE o_custkey = c_custkey)) AS idle
GROUP BY code ORDER BY code
