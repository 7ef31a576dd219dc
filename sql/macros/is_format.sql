-- True for the name of a format, and an error for any other text.
CREATE MACRO is_format(dtype) AS format_width(dtype) > 0;
