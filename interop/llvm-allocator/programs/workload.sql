-- Inserts, indexes, joins, sorting, windows, text functions, JSON, triggers and deletes.
CREATE TABLE item(id INTEGER PRIMARY KEY, kind INT, price REAL, name TEXT);
CREATE TABLE sale(item INT, day INT, amount INT);
CREATE TABLE log(item INT, old REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30000)
INSERT INTO item SELECT i, i * 7919 % 97, i * 104729 % 10007 / 8.0, printf('item %x', i * 48271 % 65537) FROM n;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 80000)
INSERT INTO sale SELECT i * 16807 % 30000 + 1, i % 365, i * 31 % 17 FROM n;
CREATE INDEX by_name ON item(name);
CREATE INDEX by_item ON sale(item, day);
CREATE TRIGGER changed AFTER UPDATE ON item BEGIN INSERT INTO log VALUES (old.id, old.price); END;
SELECT kind, count(*), sum(amount * price) FROM item JOIN sale ON sale.item = id GROUP BY kind ORDER BY 3 DESC LIMIT 5;
SELECT count(*), min(name), max(upper(name)) FROM item WHERE name LIKE '%a_3%' OR name GLOB '*[0-4]f';
SELECT sum(place * id) FROM (SELECT id, rank() OVER (PARTITION BY kind ORDER BY price) AS place FROM item);
SELECT count(DISTINCT day * amount) FROM sale WHERE item IN (SELECT id FROM item WHERE price > 600);
SELECT sum(json_extract(json_object('id', id, 'tags', json_array(kind, name)), '$.tags[0]')) FROM item;
UPDATE item SET price = price * 1.5, name = replace(name, 'item', 'thing') WHERE kind % 3 = 0;
DELETE FROM sale WHERE day % 5 = 0;
SELECT count(*), total(old), date('2000-01-01', count(*) || ' days') FROM log;
PRAGMA integrity_check;
