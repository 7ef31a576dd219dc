{# The probe, as a Jinja template. emulation/probe/program.py fills it in. #}
/* A probe, written by `ulpmap probe`. It runs float32 kernels, and records their results bit for bit.
 *
 *     cc -std=c99 -O1 probe.c -o probe -lm && ./probe > {{ example }}
 *     ulpmap behaviour {{ example }}
 *
 * To fit it to a device, edit the first two parts of this file. Or define these macros in a header
 * of your own, which you keep when you write the probe again, and name that in PROBE_HEADER:
 *
 *     probe_rcp(a)                a kernel, here rcp, from floats to a float
 *     probe_rcp_bits(a)           the same from and to uint32_t, so that no bit can change on the way
 *     probe_output(bytes, count)  where the {{ "dump" if is_binary else "log" }} goes
 *     probe_setup()               what to do first, such as setting the rounding mode
 *     PROBE_DEVICE                the device's name, as a string
 *     PROBE_NO_MAIN               leaves out main, so that you can call probe_run
 *     PROBE_NO_LIBM               leaves out <math.h>
 *
 * The inputs and the output are made with integers alone, so no floating-point mode or compiler
 * option changes them.
 */
#ifdef PROBE_HEADER
#include PROBE_HEADER
#endif
#include <stdint.h>
{% if needs_libm %}
#ifndef PROBE_NO_LIBM
#include <math.h>
#endif
{% endif %}

int probe_run(void);

/* ---- 1. The device ---- */

#ifndef PROBE_DEVICE
#define PROBE_DEVICE {{ name | c_string }}
#endif

#ifndef probe_setup
static void probe_setup(void) {}
#endif

#ifndef probe_output
#include <stdio.h>
{% if is_binary %}
#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#define PROBE_OPEN() _setmode(_fileno(stdout), _O_BINARY)
#endif
{% endif %}
#define PROBE_CLOSE() (fflush(stdout) != 0 || ferror(stdout))
{% if is_binary %}
/* Takes up to 128 bytes, which may have any value. */
{% else %}
/* Takes a line with its line break, or 128 bytes of a longer one. A NUL follows the bytes. */
{% endif %}
static void probe_output(const char *bytes, unsigned count)
{
    fwrite(bytes, 1, count, stdout);
}
#endif

/* ---- 2. The kernels ---- */
{% for helper in helpers %}

#if {% for f in helper.users %}!(defined probe_{{ f.name }} || defined probe_{{ f.name }}_bits){{ " || \\\n    " if not loop.last }}{% endfor +%}
{{ helper.text }}#endif
{% endfor %}
{% for f in functions %}

#if !(defined probe_{{ f.name }} || defined probe_{{ f.name }}_bits)
/* {{ f.comment }} */
static {{ f.gives }} probe_{{ f.name }}({{ f.parameters }})
{
{% for line in f.body %}
    {{ line }}
{% endfor %}
}
#endif
{% endfor %}

/* ---- 3. The rest, which needs no changes ---- */

{% include "types.c" %}
{% for f in functions %}

static uint32_t call_{{ f.name }}(const uint32_t *in)
{
#ifdef probe_{{ f.name }}_bits
    return probe_{{ f.name }}_bits({{ f.arguments_as_bits }});
#else
    return {{ f.call }};
#endif
}
{% endfor %}
{% for table, words in tables.items() %}

static const uint32_t {{ table }}[] = {
{% for row in words | batch(8) %}
    {{ row | map("c_word") | join(", ") }},
{% endfor %}
};
{% endfor %}
{% for f in functions if f.name in samples %}
{% set sample = samples[f.name] %}

static const probe_batch batches_{{ f.name }}[] = {
{% for batch in sample.batches %}
    { { {{ batch.state | c_wide }},
        {{ batch.increment | c_wide }} },
      {{ batch.parts | join(", ") }} },
{% endfor %}
};
static const probe_sample sample_{{ f.name }} = {
    batches_{{ f.name }}, {{ sample.batches | length }},
    {{ sample.own }}, {{ sample.own_count }}, {{ sample.shared }}, {{ sample.special_count }}, {{ sample.exponents }},
    {{ sample.takes_floats | int }}, { {% for d in sample.domains %}{ {{ d.low }}LL, {{ d.span }}ULL, {{ d.exponent }} }{{ ", " if not loop.last }}{% endfor %} }
};
{% endfor %}

static const probe_kernel probe_kernels[] = {
{% for f in functions %}
    { {{ f.kernel.name | c_string }}, {{ f.kernel.arity }}, call_{{ f.name }}, {{ lanes[f.name] }}ULL, {{ "&sample_" ~ f.name if f.name in samples else 0 }}, {{ listed.get(f.name, 0) }} },
{% endfor %}
};

/* The JSON that follows the device's name in the provenance. */
static const char *const probe_definitions[] = { {% for piece in definitions %}{{ piece | c_string }}, {% endfor %}0 };

{% include "output.c" %}

{% include "dump.c" if is_binary else "log.c" %}
{% if samples %}

/* Each operand sorts this many keys at a time, at 8 bytes a key. With fewer, the probe is slower. */
#ifndef PROBE_WINDOW
#define PROBE_WINDOW {{ window }}
#endif
#define PROBE_MOST_OPERANDS {{ functions | map(attribute="kernel.arity") | max }}
#define PROBE_MOST_EXPONENT {{ most_exponent }}

{% include "sample.c" %}
{% endif %}
{% if spans %}

/* The bits of the first and the last operand of each range. */
static const uint32_t probe_ranges[][2] = {
{% for span in spans %}
    { {{ span[0] | c_word }}, {{ span[-1] | c_word }} },
{% endfor %}
};
{% endif %}

static void run_kernel(const probe_kernel *kernel)
{
{% if spans %}
    unsigned range;
{% endif %}
{% if listed %}
    const uint32_t *in;
{% endif %}
    begin_lanes(kernel, kernel->lanes, 0);
{% if samples %}
    run_sample(kernel);
{% elif listed %}
    for (in = kernel->listed; in < kernel->listed + kernel->lanes * kernel->arity; in += kernel->arity)
        run_lane(kernel, in);
{% endif %}
{% if spans %}
    for (range = 0; range < sizeof probe_ranges / sizeof *probe_ranges; range++) {
        uint32_t bits[3] = { 0, 0, 0 }, last = probe_ranges[range][1];
        bits[0] = probe_ranges[range][0];
        begin_lanes(kernel, (uint64_t)(last - bits[0]) + 1, 1);
        do
            run_lane(kernel, bits);
        while (bits[0]++ != last);
    }
{% endif %}
}

/* Returns 0, or 1 if standard output could not be written. */
int probe_run(void)
{
    unsigned i;
#ifdef PROBE_OPEN
    PROBE_OPEN();
#endif
    probe_setup();
    begin_output({{ total }}ULL);
    for (i = 0; i < sizeof probe_kernels / sizeof *probe_kernels; i++)
        run_kernel(&probe_kernels[i]);
    end_output();
#ifdef PROBE_CLOSE
    return PROBE_CLOSE();
#else
    return 0;
#endif
}

#ifndef PROBE_NO_MAIN
int main(void)
{
    return probe_run();
}
#endif
