-- The row of op_versions that applies to a key's op. Every user's op, such as geglu@3fa9, has '@'.
CREATE MACRO versioned_op(op) AS if(contains(op, '@'), '@', split_part(op, '(', 1));
