// The exact values of a run of operands, whatever the kind of their piece.

// What is needed to evaluate a piece on one run of operands.
typedef struct {
    uint first, lanes;
    Cubic cubic;
    Angle angle;
    bool is_tangent;
} Run;

// The run that holds an operand. Runs are aligned to their length, which is a power of two.
INLINE Run run_at(BUFFERS, Piece piece, uint operand)
{
    Run run = ZERO(Run);
    run.lanes = STRETCH_LANES;
    if (piece.kind == KIND_POLYNOMIAL) {
        run.lanes = cubic_lanes(piece);
        run.cubic = cubic_from(buffers, piece, operand & (0u - run.lanes));
    } else if (HAS_ROTATIONS && piece.kind == KIND_ROTATION) {
        run.lanes = ROTATION_LANES;
        run.angle = high_angle(buffers, piece, operand);
        run.is_tangent = HAS_TANGENTS && piece.parameter == TANGENT;
    }
    run.first = operand & (0u - run.lanes);
    return run;
}

// The estimates for the vector of a run that begins at `operand`.
INLINE Estimate estimate_at(BUFFERS, Piece piece, Run run, uint operand)
{
    if (piece.kind == KIND_POLYNOMIAL) {
        return on_cubic(piece, run.cubic, operand + POSITIONS);
    }
    if (HAS_ROTATIONS && piece.kind == KIND_ROTATION) {
        uint at = piece.record + 8u * (operand - run.first);
        if (run.is_tangent) {
            return rotated_tangent(buffers, piece, run.angle, at);
        }
        return rotated_sine(buffers, piece, run.angle, at);
    }
    if (piece.kind == KIND_LIST) {
        return on_list(buffers, piece, operand, 0u);
    }
    return on_line(piece, operand + POSITIONS);
}

// One lane's reference, as floats/rounding.py describes it.
typedef struct {
    uint ref;
    int residual;
    // A bound on the residual's error.
    uint margin;
    // Whether `ref` is certain. If not, only the host can judge the lane.
    bool is_sure;
    // Whether the error of a wrong output is certain, which depends on the side of a power of two.
    bool can_measure;
} Exact;

INLINE uint size_of(int value)
{
    return as_uint(max(value, -value));
}

// Round a polynomial's or a rotation's value to the nearest float, with ties to even.
INLINE Exact rounded(uint binade, uint steps, uint fraction, uint margin)
{
    int beyond = as_int(fraction - (steps << GAP_BITS));
    int whole = as_int(steps) + (beyond >> GAP_BITS);
    uint part = fraction & (GAP - 1u);
    Exact exact;
    exact.ref = binade;
    // A cubic's value may lie in a higher binade than its run's, or be a little below zero.
    ROLLED while (as_uint(whole) >= 2u * BINADE_STEPS) {
        part = select((part + ((as_uint(whole) & 1u) << GAP_BITS)) >> 1u, 0u, whole < 0);
        exact.ref += select(BINADE_STEPS, 0u, whole < 0);
        whole = max(whole >> 1u, 0);
    }
    uint rounds_up = (part + (HALF_GAP - 1u) + (as_uint(whole) & 1u)) >> GAP_BITS;
    exact.ref += as_uint(whole) + rounds_up;
    exact.residual = as_int(part - (rounds_up << GAP_BITS));
    exact.margin = margin;
    exact.is_sure =
        margin == 0u || (margin < HOPELESS_MARGIN && size_of(exact.residual) + margin < HALF_GAP);
    return exact;
}

INLINE Exact exact_of(Piece piece, Estimate estimate, uint lane)
{
    Exact exact;
    exact.ref = lane_of(estimate.steps, lane);
    exact.residual = as_int(lane_of(estimate.fraction, lane));
    exact.margin = lane_of(estimate.margin, lane);
    exact.is_sure = piece.kind != KIND_UNKNOWN && as_uint(exact.residual) != UNDECIDED;
    if (piece.kind == KIND_POLYNOMIAL || piece.kind == KIND_ROTATION) {
        uint binade = lane_of(estimate.binade, lane);
        exact = rounded(binade, exact.ref, as_uint(exact.residual), exact.margin);
    }
    exact.can_measure = true;
    if (piece.is_settled || exact.margin == 0u || size_of(exact.residual) > exact.margin) {
        return exact;
    }
    // The value is very near its reference. If that is a power of two, the piece may know the side.
    uint size = exact.ref & OUT_MAGNITUDE_MASK;
    uint field = size >> FIELD_SHIFT;
    if ((size & OUT_FRACTION_MASK) != 0u || size == 0u) {
        exact.can_measure = exact.margin <= ACCURATE_MARGIN;
    } else if (field > piece.highest_field) {
        exact.residual = min(exact.residual, -1);
    } else if (field == piece.lowest_field && field > 1u) {
        exact.residual = max(exact.residual, 1);
    } else {
        exact.can_measure = false;
    }
    return exact;
}
