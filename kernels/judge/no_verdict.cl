// What verdict.cl provides, for a sweep that has no profile.

// The limits of one stretch of operands.
typedef struct {
    uint unused;
} Limits;

INLINE Limits limits_at(BUFFERS, Item *item, Piece piece, uint operand)
{
    return ZERO(Limits);
}

// A lane may be ordinary if its error, in units, is under this. Such lanes are not judged one by
// one. `margin` bounds the errors' own error. HALF_GAP + 1 admits only outputs that equal their
// references, or are NaNs like them.
INLINE uint ordinary_limit(BUFFERS, Limits stretch, uint margin)
{
    return 0xffffffffu;
}

// Whether lanes of this stretch have one verdict if they have the same reference and output, and
// neither of those is their operand.
INLINE bool ignores_operands(BUFFERS, Limits stretch)
{
    return true;
}

// Count the verdicts of a stretch's ordinary lanes, of which `unequal` lack their reference's bits.
INLINE void count_ordinary_verdicts(BUFFERS, Limits stretch, uintN lanes, uintN unequal)
{
}

// Count a lane's verdict and offer its picks. If it is in doubt, do neither and return false.
INLINE bool count_verdict(BUFFERS, Item *item, Limits stretch, Lane lane)
{
    return true;
}
