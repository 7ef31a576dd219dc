-- A key that sorts text with its numbers by size: 9 before 10, and 1.9 before 1.10.
CREATE MACRO natural_order(text) AS
    regexp_replace(
        regexp_replace(text, '([0-9]+)', repeat('0', 24) || '\1', 'g'), '0*([0-9]{25})', '\1', 'g'
    );
