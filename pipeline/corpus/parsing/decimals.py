"""The digits of decimals as they were written, and whether a float32 agrees with them."""

import polars as pl

#: The columns that `written` gives.
WRITTEN = ("number", "digits", "places", "zeros", "has_exponent")

# A shortest decimal has no exponent up to 1e16 or more, so from here on it may be padded with
# zeros: NumPy writes the float32 123456792 as 123456790.0.
_LEAST_PADDED = 1e7


def written(text: pl.Series) -> pl.DataFrame:
    """How each finite decimal is written. For -0.0120 that is:

    `number` -0.012, significant `digits` 3, `places` 4 and trailing `zeros` 1.
    An exponent moves the places: 1.5e-3 has 4, and 1e3 has -3.
    """
    mantissa, exponent = pl.col("field_0"), pl.col("field_1")
    figures, fraction = pl.col("figures"), pl.col("fraction")
    digits = figures.str.len_bytes().cast(pl.Int32)
    zeros = digits - figures.str.strip_chars_end("0").str.len_bytes().cast(pl.Int32)
    is_padded = (
        exponent.is_null()
        & (pl.col("number").abs() >= _LEAST_PADDED)
        & (fraction <= pl.col("zeros").clip(upper_bound=1))
    )
    padding = pl.when(is_padded).then("zeros").otherwise(0)
    after_point = mantissa.str.len_bytes() - mantissa.str.find(".", literal=True) - 1
    return (
        text.str.split_exact("e", 1)
        .struct.unnest()
        .with_columns(
            number=text.cast(pl.Float64, strict=False),
            figures=mantissa.str.replace(".", "", literal=True).str.strip_chars_start("+-0"),
            fraction=after_point.cast(pl.Int32).fill_null(0),
        )
        .with_columns(digits=digits, zeros=zeros)
        .select(
            "number",
            digits=pl.col("digits") - padding,
            places=fraction - exponent.cast(pl.Int32, strict=False).fill_null(0) - padding,
            zeros=pl.col("zeros") - padding,
            has_exponent=exponent.is_not_null(),
        )
    )


def disagree(decimals: pl.DataFrame) -> pl.Series:
    """Whether each float32, in `bits`, differs from its `written` decimal in any digit."""
    nearest = pl.col("bits").reinterpret(dtype=pl.Float32)
    number = pl.col("number")
    # The second term allows for the rounding of `number` itself to a double.
    slack = 0.5 * 10.0 ** -pl.col("places").cast(pl.Float64) + number.abs() * 1.01 * 2.0**-53
    differs = ((nearest.cast(pl.Float64) - number).abs() > slack).fill_null(False)
    found = decimals.select(differs).to_series()
    if not found.any():
        return found
    # At a power of two the shortest decimal need not be the nearest: 2^-96 is 1.2621775e-29.
    is_shortest = nearest.cast(pl.String).cast(pl.Float64) == number
    is_shortest &= (pl.col("zeros") == 0) & (pl.col("digits") <= 9)
    return decimals.select(differs & ~is_shortest).to_series()
