-- Whether a range of shapes, such as 1..8x32, holds every call that another shape names. This is
-- `Key.covers` in pipeline/ml/ops/key.py. A concat that leaves out K has it equal to its axis.
CREATE MACRO shape_covers(op, outer_shape, inner_shape) AS
    len(split(inner_shape, 'x')) <= len(split(outer_shape, 'x'))
    AND list_bool_and([
        split_part(sizes[1], '..', 1)::BIGINT <= split_part(sizes[2], '..', 1)::BIGINT
        AND split_part(sizes[2], '..', -1)::BIGINT <= split_part(sizes[1], '..', -1)::BIGINT
        FOR sizes IN list_zip(
            split(outer_shape, 'x'),
            split(inner_shape, 'x') || [split(inner_shape, 'x')[if(contains(op, 'axis=-2'), 1, 2)]],
            true
        )
    ]);
