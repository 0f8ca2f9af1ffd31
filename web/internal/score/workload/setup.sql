CREATE TABLE customer(id INTEGER PRIMARY KEY, name TEXT, city TEXT, joined TEXT, tags TEXT);
CREATE TABLE sale(id INTEGER PRIMARY KEY, customer INTEGER, item TEXT, quantity INTEGER, cents INTEGER, weight REAL);
CREATE INDEX sale_by_customer ON sale(customer, cents);
INSERT INTO customer VALUES
  (1, 'Ada Núñez', 'Lima', '2019-02-28', '{"tier":"gold","scores":[3,140,15]}'),
  (2, 'bo chen', 'Oslo', '2020-02-29', '{"tier":"none","scores":[]}'),
  (3, '  Cy O''Neil ', 'Lima', '2021-12-31', '{"tier":"silver","scores":[-7,2.5],"note":"a\tb"}'),
  (4, 'Dee', NULL, '1999-07-04', '{"tier":"gold","scores":[90000]}'),
  (300, 'Eve Adams', 'Oslo', '2024-10-15', NULL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 24)
INSERT INTO sale SELECT i * 13, CASE i % 5 WHEN 0 THEN 300 ELSE i % 5 END, 'item ' || (i * 7 % 9), i % 4 + 1, i * i * 397 % 70001 - 900, i * 0.37 FROM n;
