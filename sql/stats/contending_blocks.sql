-- One row is a block that may hold a lane that the statistics name. Key: block.
SELECT DISTINCT block
FROM (
    SELECT block
    FROM tallies
    WINDOW whole AS (PARTITION BY part)
    QUALIFY first_incomparable_bits = min(first_incomparable_bits) OVER whole
        OR if(
            -- Where every lane is perfect they all tie, and the smallest operand decides.
            max(severity) OVER whole = 0 AND sum(lanes - comparable) OVER whole = 0,
            first_bits = min(first_bits) OVER whole,
            severity = max(severity) OVER whole OR max_error = max(max_error) OVER whole
        )
)
ORDER BY block;
