"""The kernels of the first release. A test that pins a list uses these, so new kernels pass it."""

_NAMES = """
    double ftz add sub mul divf fmaf fmod rcp sqrt rcprelaxed sqrtrelaxed divrelaxed absf floor ceil
    trunc roundeven round roundaway fract signf minf maxf fmin fmax frexpmant rsq cbrt hypot powf
    sin cos tan asin acos atan atan2 sinpi cospi tanpi exp exp2 exp10 expm1 ln log2 log10 log1p sinh
    cosh tanh asinh acosh atanh erf erfc half unpackhalf unpackunorm unpacksnorm cvti cvtint
    frexpexp bitcount bitreverse findmsb findlsb bfe bfi packunorm packsnorm packhalf
"""
RELEASED = set(_NAMES.split())
