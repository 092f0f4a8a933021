#include "compiler/child/standard_headers.h"

#include "base/format.h"

#include <string.h>

// In these six, each line stands by itself, so that it can be supplied alone.
static const char math_h[] = "#define M_E 2.7182818284590452354\n"
                             "#define M_LOG2E 1.4426950408889634074\n"
                             "#define M_LOG10E 0.43429448190325182765\n"
                             "#define M_LN2 0.69314718055994530942\n"
                             "#define M_LN10 2.30258509299404568402\n"
                             "#define M_PI 3.14159265358979323846\n"
                             "#define M_PI_2 1.57079632679489661923\n"
                             "#define M_PI_4 0.78539816339744830962\n"
                             "#define M_1_PI 0.31830988618379067154\n"
                             "#define M_2_PI 0.63661977236758134308\n"
                             "#define M_2_SQRTPI 1.12837916709551257390\n"
                             "#define M_SQRT2 1.41421356237309504880\n"
                             "#define M_SQRT1_2 0.70710678118654752440\n"
                             "#define INFINITY __INFINITY__\n"
                             "#define HUGE_VALF __INFINITY__\n"
                             "#define HUGE_VAL ((double)__INFINITY__)\n"
                             "#define NAN __NAN__\n";

static const char float_h[] = "#define FLT_RADIX 2\n"
                              "#define FLT_MANT_DIG 24\n"
                              "#define FLT_DIG 6\n"
                              "#define FLT_MIN_EXP (-125)\n"
                              "#define FLT_MAX_EXP 128\n"
                              "#define FLT_MIN_10_EXP (-37)\n"
                              "#define FLT_MAX_10_EXP 38\n"
                              "#define FLT_EPSILON 0x1p-23F\n"
                              "#define FLT_MIN 0x1p-126F\n"
                              "#define FLT_TRUE_MIN 0x1p-149F\n"
                              "#define FLT_MAX 0x1.fffffep127F\n"
                              "#define DBL_MANT_DIG 53\n"
                              "#define DBL_DIG 15\n"
                              "#define DBL_MIN_EXP (-1021)\n"
                              "#define DBL_MAX_EXP 1024\n"
                              "#define DBL_MIN_10_EXP (-307)\n"
                              "#define DBL_MAX_10_EXP 308\n"
                              "#define DBL_EPSILON 0x1p-52\n"
                              "#define DBL_MIN 0x1p-1022\n"
                              "#define DBL_TRUE_MIN 0x1p-1074\n"
                              "#define DBL_MAX 0x1.fffffffffffffp1023\n";

static const char limits_h[] = "#define CHAR_BIT 8\n"
                               "#define SCHAR_MIN (-128)\n"
                               "#define SCHAR_MAX 127\n"
                               "#define UCHAR_MAX 255\n"
                               "#define CHAR_MIN (('\\377' < 0) * -128)\n"
                               "#define CHAR_MAX (255 - ('\\377' < 0) * 128)\n"
                               "#define SHRT_MIN (-32768)\n"
                               "#define SHRT_MAX 32767\n"
                               "#define USHRT_MAX 65535\n"
                               "#define INT_MIN (-0x7fffffff - 1)\n"
                               "#define INT_MAX 0x7fffffff\n"
                               "#define UINT_MAX 0xffffffffU\n"
                               "#define LONG_MIN (-0x7fffffffffffffffL - 1)\n"
                               "#define LONG_MAX 0x7fffffffffffffffL\n"
                               "#define ULONG_MAX 0xffffffffffffffffUL\n"
                               "#define LLONG_MIN (-0x7fffffffffffffffLL - 1)\n"
                               "#define LLONG_MAX 0x7fffffffffffffffLL\n"
                               "#define ULLONG_MAX 0xffffffffffffffffULL\n";

static const char stdint_h[] = "#ifndef __MEMSTRAT_CUDA_INTEGERS\n"
                               "typedef signed char int8_t;\n"
                               "typedef unsigned char uint8_t;\n"
                               "typedef short int16_t;\n"
                               "typedef unsigned short uint16_t;\n"
                               "typedef int int32_t;\n"
                               "typedef unsigned uint32_t;\n"
                               "typedef long int64_t;\n"
                               "typedef unsigned long uint64_t;\n"
                               "typedef signed char int_least8_t;\n"
                               "typedef unsigned char uint_least8_t;\n"
                               "typedef short int_least16_t;\n"
                               "typedef unsigned short uint_least16_t;\n"
                               "typedef int int_least32_t;\n"
                               "typedef unsigned uint_least32_t;\n"
                               "typedef long int_least64_t;\n"
                               "typedef unsigned long uint_least64_t;\n"
                               "typedef signed char int_fast8_t;\n"
                               "typedef unsigned char uint_fast8_t;\n"
                               "typedef long int_fast16_t;\n"
                               "typedef unsigned long uint_fast16_t;\n"
                               "typedef long int_fast32_t;\n"
                               "typedef unsigned long uint_fast32_t;\n"
                               "typedef long int_fast64_t;\n"
                               "typedef unsigned long uint_fast64_t;\n"
                               "typedef long intptr_t;\n"
                               "typedef unsigned long uintptr_t;\n"
                               "typedef long intmax_t;\n"
                               "typedef unsigned long uintmax_t;\n"
                               "#endif\n"
                               "#define INT8_MIN (-128)\n"
                               "#define INT8_MAX 127\n"
                               "#define UINT8_MAX 255\n"
                               "#define INT16_MIN (-32768)\n"
                               "#define INT16_MAX 32767\n"
                               "#define UINT16_MAX 65535\n"
                               "#define INT32_MIN (-0x7fffffff - 1)\n"
                               "#define INT32_MAX 0x7fffffff\n"
                               "#define UINT32_MAX 0xffffffffU\n"
                               "#define INT64_MIN (-0x7fffffffffffffffL - 1)\n"
                               "#define INT64_MAX 0x7fffffffffffffffL\n"
                               "#define UINT64_MAX 0xffffffffffffffffUL\n"
                               "#define INTPTR_MAX 0x7fffffffffffffffL\n"
                               "#define UINTPTR_MAX 0xffffffffffffffffUL\n"
                               "#define PTRDIFF_MAX 0x7fffffffffffffffL\n"
                               "#define SIZE_MAX 0xffffffffffffffffUL\n"
                               "#define INT8_C(c) c\n"
                               "#define UINT8_C(c) c\n"
                               "#define INT16_C(c) c\n"
                               "#define UINT16_C(c) c\n"
                               "#define INT32_C(c) c\n"
                               "#define UINT32_C(c) c##U\n"
                               "#define INT64_C(c) c##L\n"
                               "#define UINT64_C(c) c##UL\n";

static const char short_names[] = "typedef unsigned short ushort;\n"
                                  "typedef unsigned uint;\n"
                                  "typedef unsigned long ulong;\n";

// CUDA 13 dropped these, which the host code of older programs calls.
static const char old_names[] = "#define cudaThreadSynchronize cudaDeviceSynchronize\n"
                                "#define cudaThreadExit cudaDeviceReset\n";

// These use only reserved names, which no macro of the user's changes.
static const char cstdint[] =
    "#include <stdint.h>\n"
    "#define __BOTH(__n) using ::int##__n##_t; using ::uint##__n##_t;\n"
    "namespace std {\n"
    "__BOTH(8) __BOTH(16) __BOTH(32) __BOTH(64) __BOTH(_least8) __BOTH(_least16)\n"
    "__BOTH(_least32) __BOTH(_least64) __BOTH(_fast8) __BOTH(_fast16) __BOTH(_fast32)\n"
    "__BOTH(_fast64) __BOTH(ptr) __BOTH(max)\n"
    "using ::size_t;\n"
    "}\n"
    "#undef __BOTH\n";

static const char cmath[] =
    "#ifndef __MEMSTRAT_CMATH\n"
    "#define __MEMSTRAT_CMATH\n"
    "#include <math.h>\n"
    "namespace std {\n"
    "template <class __A> struct __as_double {};\n"
    "#define __EACH(__A) template <> struct __as_double<__A> { typedef double __type; };\n"
    "__EACH(bool) __EACH(char) __EACH(signed char) __EACH(unsigned char) __EACH(short)\n"
    "__EACH(unsigned short) __EACH(int) __EACH(unsigned) __EACH(long) __EACH(unsigned long)\n"
    "__EACH(long long) __EACH(unsigned long long) __EACH(float) __EACH(double)\n"
    "#undef __EACH\n"
    "#define __DOUBLE(__A) typename __as_double<__A>::__type\n"
    "#define __PLAIN(__f) using ::__f; using ::__f##f;\n"
    "#define __UNARY(__f) __PLAIN(__f) template <class __A> \\\n"
    "  __DOUBLE(__A) (__f)(__A __a) { return (::__f)(double(__a)); }\n"
    "#define __BINARY(__f) __PLAIN(__f) template <class __A, class __B, class = __DOUBLE(__B)> \\\n"
    "  __DOUBLE(__A) (__f)(__A __a, __B __b) { return (::__f)(double(__a), double(__b)); }\n"
    "__UNARY(acos) __UNARY(acosh) __UNARY(asin) __UNARY(asinh) __UNARY(atan) __UNARY(atanh)\n"
    "__UNARY(cbrt) __UNARY(ceil) __UNARY(cos) __UNARY(cosh) __UNARY(erf) __UNARY(erfc)\n"
    "__UNARY(exp) __UNARY(exp2) __UNARY(expm1) __UNARY(fabs) __UNARY(floor) __UNARY(lgamma)\n"
    "__UNARY(log) __UNARY(log10) __UNARY(log1p) __UNARY(log2) __UNARY(logb)\n"
    "__UNARY(nearbyint) __UNARY(rint) __UNARY(round) __UNARY(sin) __UNARY(sinh) __UNARY(sqrt)\n"
    "__UNARY(tan) __UNARY(tanh) __UNARY(tgamma) __UNARY(trunc) __BINARY(atan2)\n"
    "__BINARY(copysign) __BINARY(fdim) __BINARY(fmax) __BINARY(fmin) __BINARY(fmod)\n"
    "__BINARY(hypot) __BINARY(nextafter) __BINARY(pow) __BINARY(remainder) __PLAIN(fma)\n"
    "__PLAIN(frexp) __PLAIN(ilogb) __PLAIN(ldexp) __PLAIN(llrint) __PLAIN(llround)\n"
    "__PLAIN(lrint) __PLAIN(lround) __PLAIN(modf) __PLAIN(remquo) __PLAIN(scalbn)\n"
    "using ::abs; using ::isfinite; using ::isinf; using ::isnan; using ::signbit;\n"
    "#undef __DOUBLE\n"
    "#undef __PLAIN\n"
    "#undef __UNARY\n"
    "#undef __BINARY\n"
    "}\n"
    "#endif\n";

// The second parameter keeps the constants of unused types out of the code.
static const char limits[] =
    "#ifndef __MEMSTRAT_LIMITS\n"
    "#define __MEMSTRAT_LIMITS\n"
    "namespace std {\n"
    "template <class __A, class = void> struct numeric_limits {\n"
    "  static constexpr bool is_specialized = false; "
    "};\n"
    "template <class __A> struct numeric_limits<const __A, void> : numeric_limits<__A> {};\n"
    "#define __GIVE(__A, __f, __v) static constexpr __A (__f)() noexcept { return __v; }\n"
    "#define __LIMITS(__A, __whole, __digits, __min, __max, __low, __step, __tiny, __inf, __nan) "
    "\\\n"
    "  template <class __B> struct numeric_limits<__A, __B> { \\\n"
    "    static constexpr bool is_specialized = true, is_signed = (__A)-1 < (__A)0, \\\n"
    "      is_integer = __whole, is_exact = __whole, is_iec559 = !__whole, \\\n"
    "      has_infinity = !__whole, has_quiet_NaN = !__whole; \\\n"
    "    static constexpr int radix = 2, digits = __digits, \\\n"
    "      digits10 = (__digits - !__whole) * 301 / 1000; \\\n"
    "    __GIVE(__A, min, __min) __GIVE(__A, max, __max) __GIVE(__A, lowest, __low) \\\n"
    "    __GIVE(__A, epsilon, __step) __GIVE(__A, denorm_min, __tiny) \\\n"
    "    __GIVE(__A, infinity, __inf) __GIVE(__A, quiet_NaN, __nan) };\n"
    "#define __BITS(__A) (8 * int(sizeof(__A)) - ((__A)-1 < (__A)0))\n"
    "#define __TOP(__A) (__A)(~0ULL >> (64 - __BITS(__A)))\n"
    "#define __WHOLE(__A) __LIMITS(__A, true, __BITS(__A), (__A)(~__TOP(__A)), __TOP(__A), \\\n"
    "  (__A)(~__TOP(__A)), 0, 0, 0, 0)\n"
    "__WHOLE(char) __WHOLE(signed char) __WHOLE(unsigned char) __WHOLE(short)\n"
    "__WHOLE(unsigned short) __WHOLE(int) __WHOLE(unsigned) __WHOLE(long) __WHOLE(unsigned\n"
    "long) __WHOLE(long long) __WHOLE(unsigned long long)\n"
    "__LIMITS(bool, true, 1, false, true, false, false, false, false, false)\n"
    "__LIMITS(float, false, 24, 0x1p-126F, 0x1.fffffep127F, -0x1.fffffep127F, 0x1p-23F,\n"
    "  0x1p-149F, __INFINITY__, __NAN__)\n"
    "__LIMITS(double, false, 53, 0x1p-1022, 0x1.fffffffffffffp1023, -0x1.fffffffffffffp1023,\n"
    "  0x1p-52, 0x1p-1074, __INFINITY__, __NAN__)\n"
    "#undef __GIVE\n"
    "#undef __LIMITS\n"
    "#undef __BITS\n"
    "#undef __TOP\n"
    "#undef __WHOLE\n"
    "}\n"
    "#endif\n";

// NVRTC has built in what kernels use of the empty ones.
const StandardHeader standard_headers[STANDARD_HEADERS] = {
    {"cuda_runtime.h", ""},
    {"cuda.h", ""},
    {"device_launch_parameters.h", ""},
    {"stddef.h", ""},
    {"stdio.h", ""},
    {"stdlib.h", ""},
    {"assert.h", ""},
    {"cassert", ""},
    {"cstddef", "namespace std { using ::size_t; using ::ptrdiff_t; }\n"},
    {"cstdio", "namespace std { using ::size_t; using ::printf; }\n"},
    {"cstdlib", "namespace std { using ::size_t; using ::abs; }\n"},
    {"math.h", math_h},
    {"cmath", cmath},
    {"stdint.h", stdint_h},
    {"cstdint", cstdint},
    {"float.h", float_h},
    {"cfloat", float_h},
    {"limits.h", limits_h},
    {"climits", limits_h},
    {"limits", limits},
    {"stdbool.h", ""},
};

static bool supply(const char *name, int length, Text *prelude) {
    static const char *const texts[] = {math_h,   float_h,     limits_h,
                                        stdint_h, short_names, old_names};
    const Label forms[] = {label_of("#define %.*s ", length, name),
                           label_of("#define %.*s(", length, name),
                           label_of(" %.*s;", length, name)};
    for (size_t i = 0; i < COUNT_OF(texts) * COUNT_OF(forms); i++) {
        const char *text = texts[i / COUNT_OF(forms)];
        const char *form = forms[i % COUNT_OF(forms)].text;
        const char *line = strstr(text_string(prelude), form) ? NULL : strstr(text, form);
        while (line && line > text && line[-1] != '\n') {
            line--;
        }
        if (line) {
            text_append(prelude, line, strcspn(line, "\n") + 1);
            return true;
        }
    }
    return false;
}

// Under NVRTC, libcu++ defines the integer types itself, and some of them differently.
static bool defer_to_libcudacxx(const char *log, Text *prelude) {
    static const char theirs[] = "#define __MEMSTRAT_CUDA_INTEGERS\n#include <cuda/std/cstdint>\n";
    bool clashes = strstr(log, "invalid redeclaration of type name") && strstr(log, "cuda/std/") &&
                   !strstr(text_string(prelude), theirs);
    if (clashes) {
        text_clear(prelude);
        text_put(prelude, theirs);
    }
    return clashes;
}

bool standard_names_supply(const char *log, Text *prelude) {
    static const char before[] = "identifier \"";
    static const char after[] = "\" is undefined";
    if (defer_to_libcudacxx(log, prelude)) {
        return true;
    }
    bool supplied = false;
    for (const char *at = strstr(log, before); at; at = strstr(at, before)) {
        at += strlen(before);
        size_t length = strcspn(at, "\"");
        supplied |=
            strncmp(at + length, after, strlen(after)) == 0 && supply(at, (int)length, prelude);
    }
    return supplied && !prelude->failed;
}
