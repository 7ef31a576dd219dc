// The values and the binades of a format. charts.py gives each format's constants.

/** Binades from the most negative to the most positive, as their sign and exponent bits. */
function slotsOf({ binades }) {
  return Array.from({ length: binades }, (_, x) =>
    x < binades / 2 ? binades - 1 - x : x - binades / 2,
  );
}

/** Null for the binade of zero, and for that of infinity if the format has one. */
function exponentOf(slot, format) {
  const field = slot % (format.binades / 2);
  return field && field * 2 ** format.fraction_width !== format.infinity
    ? field - format.bias
    : null;
}

function binadeName(slot, format) {
  const [sign, exponent] = [slot < format.binades / 2 ? "" : "−", exponentOf(slot, format)];
  if (exponent !== null) return `${sign}2<sup>${exponent}</sup>`;
  return sign + (slot % (format.binades / 2) ? "inf and NaN" : "0 and subnormals");
}

const hex = (bits, format) => `0x${bits.toString(16).padStart((format?.width ?? 32) / 4, "0")}`;

function floatValue(bits, format) {
  const [signBit, binadeSize] = [2 ** (format.width - 1), 2 ** format.fraction_width];
  const [sign, magnitude] = [bits < signBit ? 1 : -1, bits % signBit];
  if (magnitude > format.top) return NaN;
  if (magnitude === format.infinity) return sign * Infinity;
  const field = Math.max(Math.floor(magnitude / binadeSize), 1);
  const steps = magnitude - (field - 1) * binadeSize;
  return sign * steps * 2 ** (field - format.bias - format.fraction_width);
}

/** The shortest decimal that reads back as this value, even as a float32. */
function shortest(value) {
  if (Object.is(value, -0)) return "-0";
  for (let digits = 1; digits <= 9; digits++) {
    const text = Number(value.toPrecision(digits));
    if (Math.fround(text) === value)
      return Math.abs(text) >= 1e9 ? text.toExponential() : String(text);
  }
  return "NaN";
}
