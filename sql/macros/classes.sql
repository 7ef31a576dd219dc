-- The classes of two outputs for one input, in the order in which they are tried.
CREATE MACRO classes() AS
    ['same', 'zero_sign', 'nan_bits', 'flushed', 'nan_vs_number', 'infinite', 'value'];
