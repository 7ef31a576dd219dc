-- A device's name, without the versions that Mesa's drivers list in brackets after it.
CREATE MACRO device_model(name) AS
    regexp_replace(name, ' \([^()]+\)$', '') || coalesce(' (' || nullif(array_to_string([
        item FOR item IN string_split(regexp_extract(name, ' \(([^()]+)\)$', 1), ', ')
        IF NOT regexp_matches(item, '[0-9]\.[0-9]')
    ], ', '), '') || ')', '');
