#include "compiler/entry.h"

#include "compiler/ptx.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// The numbers are those of ValueKind and Passing.
// clang-format off
static const char traits[] =
    "struct __half; struct __half2; struct __nv_bfloat16; struct __nv_bfloat162;\n"
    "template <int $k, int $s, int $v> struct $are {\n"
    "  static constexpr int $kind = $k, $size = $s, $vector = $v; };\n"
    "template <class $T> struct $values;\n"
    "template <class $T, bool = __is_enum($T)> struct $others : $are<0, 1, 0> {};\n"
    "template <class $T> struct $others<$T, true> : $values<__underlying_type($T)> {};\n"
    "template <class $T> struct $values : $others<$T> {};\n"
    "template <class $T> struct $values<$T *> : $are<6, 8, 0> {};\n"
    "template <class $T> struct $items { using $type = $T; };\n"
    "template <class $T, decltype(sizeof 0) $n> struct $items<$T[$n]> : $items<$T> {};\n"
    "template <class $T> struct $plain { using $type = $T; static constexpr int $fixed = 0; };\n"
    "template <class $T> struct $plain<const $T> : $plain<$T> { static constexpr int $fixed = 1; };\n"
    "template <class $T> struct $plain<volatile $T> : $plain<$T> {};\n"
    "template <class $T> struct $plain<const volatile $T> : $plain<const $T> {};\n"
    "template <> struct $plain<void> : $plain<unsigned char> {};\n"
    "template <class $T, int $how> struct $about : $plain<$T> {\n"
    "  using $bare = typename $plain<$T>::$type;\n"
    "  using $item = typename $items<$bare>::$type;\n"
    "  using $held = $values<$item>;\n"
    "  static constexpr int $passing = $how; };\n"
    "template <class $P> struct $parameter : $about<$P, 0> { using $carried = $P; };\n"
    "template <class $T> struct $parameter<$T &> : $about<$T, 1> { using $carried = $T *; };\n"
    "template <class $T> struct $parameter<$T *> : $about<$T, 2> { using $carried = $T *; };\n"
    "template <int $i, class... $P> struct $nth { using $type = int; };\n"
    "template <int $i, class $P, class... $More>\n"
    "struct $nth<$i, $P, $More...> : $nth<$i - 1, $More...> {};\n"
    "template <class $P, class... $More> struct $nth<0, $P, $More...> { using $type = $P; };\n"
    "template <class... $P> struct $list {\n"
    "  template <int $i> using $at = typename $nth<$i, $P...>::$type;\n"
    "  static constexpr int $count = sizeof...($P); };\n"
    "template <class $T> constexpr bool $agree($T $own, double $wide) {\n"
    "  double $slack = $T(0.5) == 0 ? 0 : 1e-6 * ($wide < 0 ? -$wide : $wide);\n"
    "  return $own >= $wide - $slack && $own <= $wide + $slack; }\n"
    "template <class $R, class... $P> __host__ __device__ $list<$P...> $list_of($R (*)($P...));\n";

static const char binders[] =
    "template <class $P, int $step, class $A>\n"
    "__device__ $P $get($A $a, unsigned long long $i, unsigned long long $width) {\n"
    "  using $it = $parameter<$P>;\n"
    "  constexpr bool $whole = ($it::$held::$kind == 2 || $it::$held::$kind == 3) &&\n"
    "    !$it::$held::$vector;\n"
    "  if constexpr ($it::$passing == 1) { return $a[$i * $width]; }\n"
    "  else if constexpr ($it::$passing == 2) { return ($P)((typename $it::$bare *)$a + $i * $width); }\n"
    "  else if constexpr ($step != 0 && $whole) { return $P($a + $step * (long long)$i); }\n"
    "  else { return $a; } }\n"
    "template <class $it, class $A> __device__ unsigned long long $amount($A $a) {\n"
    "  if constexpr ($it::$passing == 0 && ($it::$held::$kind == 2 || $it::$held::$kind == 3) &&\n"
    "    !$it::$held::$vector) { return (unsigned long long)$a; } else { return 0; } }\n"
    "template <int $size> struct $bits { using $type = unsigned; };\n"
    "template <> struct $bits<8> { using $type = unsigned long long; };\n"
    "template <class $P, int $op, class $it = $parameter<$P>,\n"
    "  bool = $it::$passing == 1 && !$it::$fixed && $it::$held::$kind >= 1 &&\n"
    "    $it::$held::$kind <= 3 && $it::$held::$size >= 4 &&\n"
    "    sizeof(typename $it::$bare) == $it::$held::$size>\n"
    "struct $reducer {\n"
    "  typename $it::$carried $at;\n"
    "  __device__ $reducer(typename $it::$carried $a, bool) : $at($a) {}\n"
    "  __device__ $P $take() { return $get<$P, 0>($at, 0, 0); }\n"
    "  __device__ void $end() {} };\n";

// A thread reduces into a value of its own, and each warp then makes one atomic change. A lone
// element works on the result itself, so that the checks can see what a plain loop would do.
static const char reducer[] =
    "template <class $P, int $op, class $it> struct $reducer<$P, $op, $it, true> {\n"
    "  using $T = typename $it::$bare;\n"
    "  using $B = typename $bits<sizeof($T)>::$type;\n"
    "  $T *$at; bool $alone; $T $own;\n"
    "  __device__ $reducer(typename $it::$carried $a, bool $one)\n"
    "    : $at(($T *)$a), $alone($one), $own($op != 0 || $one ? *$a : $T(0)) {}\n"
    "  __device__ $T &$take() { return $own; }\n"
    "  __device__ bool $beats($T $a, $T $b) {\n"
    "    return ($a != $a && $b == $b) || ($op == 1 ? $a < $b : $a > $b); }\n"
    "  __device__ void $end() {\n"
    "    if ($alone) { if (threadIdx.x == 0) { *$at = $own; } return; }\n"
    "    for (unsigned $d = 16; $d > 0; $d /= 2) {\n"
    "      $T $other = __shfl_down_sync(~0U, $own, $d);\n"
    "      $own = $op == 0 ? $own + $other : $beats($other, $own) ? $other : $own; }\n"
    "    if (threadIdx.x % 32 != 0) { return; }\n"
    "    if constexpr ($op == 0 && $it::$held::$kind == 1) { atomicAdd($at, $own); }\n"
    "    else if constexpr ($op == 0) { atomicAdd(($B *)$at, ($B)$own); }\n"
    "    else {\n"
    "      union { $T $value; $B $word; } $ours = {$own}, $seen = {*$at};\n"
    "      while ($beats($own, $seen.$value)) {\n"
    "        $B $was = atomicCAS(($B *)$at, $seen.$word, $ours.$word);\n"
    "        if ($was == $seen.$word) { break; }\n"
    "        $seen.$word = $was; } } } };\n";

// An output in the probe is a local copy, whose bytes come through a pointer that nothing else uses.
// The optimiser drops that pointer only if none of those bytes can matter.
static const char trial[] =
    "template <class $P, int $step, class $it = $parameter<$P>,\n"
    "  bool = $it::$passing == 1 && !$it::$fixed && sizeof(typename $it::$bare) <= %d>\n"
    "struct $trial {\n"
    "  typename $it::$carried $at; unsigned long long $i;\n"
    "  __device__ $trial(typename $it::$carried $a, const void *, unsigned long long $k)\n"
    "    : $at($a), $i($k) {}\n"
    "  __device__ $P $take() { return $get<$P, $step>($at, $i, 1); }\n"
    "  __device__ void $end() {} };\n"
    "template <class $P, int $step, class $it> struct $trial<$P, $step, $it, true> {\n"
    "  using $T = typename $it::$bare;\n"
    "  struct $raw { alignas($T) unsigned char $bytes[sizeof($T)]; } *$at, $own;\n"
    "  __device__ $trial(typename $it::$carried $a, const void *$old, unsigned long long $i)\n"
    "    : $at(($raw *)$a + $i), $own(((const $raw *)$old)[$i]) {}\n"
    "  __device__ $T &$take() { return *($T *)$own.$bytes; }\n"
    "  __device__ void $end() { *$at = $own; } };\n";
// clang-format on

enum { MAX_PROBED_BYTES = 256 };

enum { FIELDS = 5, SIZES = 3, BYTES_A_SIZE = 5, BYTES_A_TYPE = FIELDS + SIZES * BYTES_A_SIZE };

void entry_add_code(Text *out, const char *format, ...) {
    Text code = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&code, format, arguments);
    va_end(arguments);
    for (const char *at = text_string(&code); *at; at++) {
        text_append(out, *at == '$' ? "memstrat_" : at, *at == '$' ? strlen("memstrat_") : 1);
    }
    out->failed |= code.failed;
    text_free(&code);
}

// What follows holds the user's own words, so a mistake there is reported at their place.
static void add_place(Text *out, SourcePlace place) {
    text_add(out, "#line %zu \"", max_size(1, place.line));
    for (size_t i = 0; i < place.file_length; i++) {
        text_add(out, "%c", strchr("\"\\\n", place.file[i]) ? ' ' : place.file[i]);
    }
    text_put(out, "\"\n");
}

static void write_value_types(Text *out) {
    static const struct {
        const char *name;
        const char *vectors;
        ValueKind kind;
    } types[] = {{"float", "float", FLOAT_VALUES},
                 {"double", "double", FLOAT_VALUES},
                 {"signed char", "char", SIGNED_VALUES},
                 {"short", "short", SIGNED_VALUES},
                 {"int", "int", SIGNED_VALUES},
                 {"long", "long", SIGNED_VALUES},
                 {"long long", "longlong", SIGNED_VALUES},
                 {"unsigned char", "uchar", UNSIGNED_VALUES},
                 {"unsigned short", "ushort", UNSIGNED_VALUES},
                 {"unsigned", "uint", UNSIGNED_VALUES},
                 {"unsigned long", "ulong", UNSIGNED_VALUES},
                 {"unsigned long long", "ulonglong", UNSIGNED_VALUES},
                 {"char", NULL, (char)-1 < 0 ? SIGNED_VALUES : UNSIGNED_VALUES},
                 {"bool", NULL, BOOL_VALUES}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        for (int length = 0; length <= (types[i].vectors ? 4 : 0); length++) {
            Label name =
                length ? label_of("%s%d", types[i].vectors, length) : label_of("%s", types[i].name);
            entry_add_code(out, "template <> struct $values<%s> : $are<%d, sizeof(%s), %d> {};\n",
                           name.text, types[i].kind, types[i].name, length > 0);
        }
    }
    for (int i = 0; i < 4; i++) {
        entry_add_code(out, "template <> struct $values<%s%s> : $are<%d, 2, %d> {};\n",
                       i < 2 ? "__half" : "__nv_bfloat16", i % 2 ? "2" : "",
                       i < 2 ? FLOAT_VALUES : BFLOAT_VALUES, i % 2);
    }
}

static void write_descriptions(const Declarations *declarations, Text *out) {
    static const char *const sizes[SIZES][2] = {
        {"sizeof", "$bare"}, {"alignof", "$bare"}, {"sizeof", "$item"}};
    entry_add_code(out, "extern \"C\" { __device__ unsigned char $types[] = {\n");
    for (size_t i = 0; i < declarations->count; i++) {
        entry_add_code(out,
                       "$d%zu::$passing, $d%zu::$fixed, $d%zu::$held::$kind, $d%zu::$held::$size, "
                       "$d%zu::$held::$vector,\n",
                       i, i, i, i, i);
        for (size_t k = 0; k < (size_t)SIZES * BYTES_A_SIZE; k++) {
            entry_add_code(out, "(unsigned char)(%s($d%zu::%s) >> %zu), ",
                           sizes[k / BYTES_A_SIZE][0], i, sizes[k / BYTES_A_SIZE][1],
                           8 * (k % BYTES_A_SIZE));
        }
    }
    entry_add_code(out, "$all::$count + %zu}; }\n",
                   declarations->count - declarations->function.count + 1);
}

// Adds one value of a list in braces with its arithmetic done in doubles. Returns where it ends.
static const char *widen_value(const char *start, Text *widened, bool *has_arithmetic) {
    bool follows_operand = false;
    const char *at = start;
    for (int depth = 0; *at && (depth > 0 || !strchr("{},=", *at));) {
        char *end = (char *)at + 1;
        if (isdigit((unsigned char)*at) && (at == start || !isalpha((unsigned char)at[-1]))) {
            (void)strtold(at, &end); // The sign of an exponent is no operator.
        }
        bool is_operator = follows_operand && strchr("+-*/<", *at);
        if (is_operator && *at != '<') {
            text_put(widened, strchr("+-", *at) ? " + 0.0 " : " * 1.0 ");
        }
        text_append(widened, at, (size_t)(end - at));
        *has_arithmetic |= is_operator;
        depth += (*at == '(') - (*at == ')');
        follows_operand = isblank((unsigned char)*at) ? follows_operand : !strchr("(,+-*/<", *at);
        at = end;
    }
    return at;
}

// The compiler would drop a remainder, or overflow, without a word.
static void write_tests_of_arithmetic(const Declaration *named, Text *out) {
    for (const char *at = named->value; *at; at += *at != '\0') {
        Text widened = {0};
        bool has_arithmetic = false;
        const char *start = at;
        at = widen_value(start, &widened, &has_arithmetic);
        if (has_arithmetic) {
            entry_add_code(out,
                           " static_assert($agree(%.*s, %s), \"a value of %s overflows, or divides "
                           "whole numbers with a remainder; write it as a number\");",
                           (int)(at - start), start, text_string(&widened), named->name);
        }
        out->failed |= widened.failed;
        text_free(&widened);
    }
}

// nvcc makes infinity of a number that is too large, without a word, but refuses one that is too
// small for a float field. So the value is compiled once more, with a tiny number for each huge
// one.
static void write_test_of_value(const Declaration *named, size_t index, Text *out) {
    Label unfit = {""};
    entry_add_code(out, " __device__ $box%zu $tested%zu = {", index, index);
    for (const char *at = named->value, *next = NULL; *at; at = next) {
        char *end = (char *)at;
        long double value = isdigit((unsigned char)*at) || *at == '.' ? strtold(at, &end) : 0;
        next = end > at ? end : at + 1;
        while (isalnum((unsigned char)next[-1]) &&
               (isalnum((unsigned char)*next) || *next == '_')) {
            next++;
        }
        double held = tolower((unsigned char)*end) == 'f' ? (float)value : (double)value;
        if (value != 0 && (held == 0 || isinf(held))) {
            unfit = label_of("%.*s", (int)(next - at), at);
        }
        bool is_huge = value > FLT_MAX && isinf((float)value);
        text_append(out, is_huge ? "1e-60" : at, is_huge ? strlen("1e-60") : (size_t)(next - at));
    }
    text_put(out, "};");
    if (unfit.text[0]) {
        text_add(out, " static_assert(false, \"%s does not fit its type\");", unfit.text);
    }
}

static void write_named(const Declarations *declarations, size_t index, Text *out) {
    const Declaration *named = &declarations->named[index];
    add_place(out, named->place);
    if (index >= declarations->function.count) {
        entry_add_code(
            out,
            "using $d%zu = $parameter<decltype(::%s) &>; extern \"C\" { __device__ const void "
            "*$variable%zu = &::%s; }\n",
            index, named->name, index, named->name);
        return;
    }
    entry_add_code(out, "using $p%zu = $all::$at<%zu>; using $d%zu = $parameter<$p%zu>; ", index,
                   index, index, index);
    if (named->declared == DECLARED_SCALAR && named->value && named->value[0] == '{') {
        write_tests_of_arithmetic(named, out);
        entry_add_code(
            out,
            "struct $box%zu { $d%zu::$bare $value; char $end[2]; }; extern \"C\" { __device__ "
            "$box%zu $value%zu = {%s, {1, 1}}; }",
            index, index, index, index, named->value);
        write_test_of_value(named, index, out);
    }
    text_put(out, "\n");
}

int entry_step_of(const Declaration *named) {
    bool rises = strcmp(named->name, "index") == 0 || strcmp(named->name, "first") == 0 ||
                 strcmp(named->name, "before") == 0;
    return named->declared ? 0 : rises - (strcmp(named->name, "after") == 0);
}

static void write_call(const Declarations *declarations, Text *out) {
    add_place(out, declarations->function.place);
    text_add(out, "::%s(", declarations->function.name.text);
    for (size_t i = 0; i < declarations->function.count; i++) {
        const Declaration *named = &declarations->named[i];
        Width width =
            named->declared == DECLARED_CONSTANT ? (Width){0} : width_of(declarations, named);
        text_put(out, i ? ", " : "");
        if (is_reduction(named->declared)) {
            entry_add_code(out, "$r%zu.$take()", i);
        } else if (width.scalar) {
            entry_add_code(out, "$get<$p%zu, %d>($a%zu, $i, $amount<$d%zu>($a%zu))", i,
                           entry_step_of(named), i, width.scalar - 1, width.scalar - 1);
        } else {
            entry_add_code(out, "$get<$p%zu, %d>($a%zu, $i, %zu)", i, entry_step_of(named), i,
                           named->declared == DECLARED_CONSTANT ? 0 : max_size(1, width.values));
        }
    }
    text_put(out, ");\n");
}

static void write_kernel(const Declarations *declarations, Text *out) {
    size_t count = declarations->function.count;
    entry_add_code(out, "%s%sextern \"C\" __global__ void " ENTRY_NAME "(unsigned long long $count",
                   binders, reducer);
    for (size_t i = 0; i < count; i++) {
        entry_add_code(out, ", $d%zu::$carried $a%zu", i, i);
    }
    text_put(out, ") {\n");
    for (size_t i = 0; i < count; i++) {
        Declared declared = declarations->named[i].declared;
        if (is_reduction(declared)) {
            entry_add_code(out, "$reducer<$p%zu, %d> $r%zu($a%zu, $count == 1);\n", i,
                           (int)declared - DECLARED_SUM, i, i);
        }
    }
    entry_add_code(
        out, "for (unsigned long long $i = 1ULL * blockIdx.x * blockDim.x + threadIdx.x; $i < "
             "$count; $i += 1ULL * gridDim.x * blockDim.x)\n");
    write_call(declarations, out);
    for (size_t i = 0; i < count; i++) {
        if (is_reduction(declarations->named[i].declared)) {
            entry_add_code(out, "$r%zu.$end();\n", i);
        }
    }
    text_put(out, "}\n");
}

// The optimiser cannot see into the `exit`, but the assembler can, and so drops the rest. It also
// stands for the element's index: code that is the same for all threads takes far longer to
// optimise.
static void write_probe(const Declarations *declarations, Text *out) {
    size_t count = declarations->function.count;
    text_put(out, "#ifdef __CUDA_ARCH__\n");
    entry_add_code(out, trial, MAX_PROBED_BYTES);
    for (size_t i = 0; i < count; i++) {
        entry_add_code(out, "extern \"C\" { __device__ const void *$old%zu; }\n", i);
    }
    entry_add_code(out, "extern \"C\" __global__ void $probe(");
    for (size_t i = 0; i < count; i++) {
        entry_add_code(out, "%s$d%zu::$carried $a%zu", i ? ", " : "", i, i);
    }
    entry_add_code(out, ") {\nunsigned long long $i; asm volatile(\"exit;\" : \"=l\"($i));\n");
    for (size_t i = 0; i < count; i++) {
        const Declaration *named = &declarations->named[i];
        entry_add_code(out, "$trial<$p%zu, %d, $d%zu%s> $t%zu($a%zu, $old%zu, $i);\n", i,
                       entry_step_of(named), i, named->declared ? ", false" : "", i, i, i);
    }
    add_place(out, declarations->function.place);
    text_add(out, "::%s(", declarations->function.name.text);
    for (size_t i = 0; i < count; i++) {
        entry_add_code(out, "%s$t%zu.$take()", i ? ", " : "", i);
    }
    text_put(out, ");\n");
    for (size_t i = 0; i < count; i++) {
        entry_add_code(out, "$t%zu.$end();\n", i);
    }
    text_put(out, "}\n#endif\n");
}

void entry_write(const Declarations *declarations, Text *out) {
    const Function *function = &declarations->function;
    text_put(out, "\n");
    add_place(out, function->place);
    entry_add_code(out, "%s", traits);
    write_value_types(out);
    // These warn that a number in braces does not fit its field.
    entry_add_code(out, "#pragma nv_diag_error 62, 63, 68, 69, 2361, 2362, 2364\n");
    add_place(out, function->place);
    entry_add_code(out, "using $all = decltype($list_of(&::%s));\n", function->name.text);
    for (size_t i = 0; i < declarations->count; i++) {
        write_named(declarations, i, out);
    }
    write_descriptions(declarations, out);
    if (function->is_global) {
        entry_add_code(
            out,
            "extern \"C\" __global__ void $find(const void **$out) { *$out = (const void "
            "*)&::%s; }\n",
            function->name.text);
    } else {
        write_kernel(declarations, out);
        write_probe(declarations, out);
    }
}

bool entry_read_types(const char *ptx, size_t count, ParameterType *types) {
    unsigned char all[MAX_NAMED * BYTES_A_TYPE + 1];
    if (!ptx_read_bytes(ptx, "memstrat_types", all, count * BYTES_A_TYPE + 1)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const unsigned char *bytes = all + i * BYTES_A_TYPE;
        size_t sizes[SIZES] = {0};
        for (size_t k = 0; k < (size_t)SIZES * BYTES_A_SIZE; k++) {
            sizes[k / BYTES_A_SIZE] |= (size_t)bytes[FIELDS + k] << 8 * (k % BYTES_A_SIZE);
        }
        types[i] = (ParameterType){(Passing)bytes[0],
                                   bytes[1],
                                   (ValueKind)bytes[2],
                                   bytes[3],
                                   sizes[0],
                                   sizes[1],
                                   bytes[4] && sizes[0] == sizes[2],
                                   sizes[2]};
    }
    return all[count * BYTES_A_TYPE] == count + 1;
}

bool entry_read_value(const char *ptx, size_t index, unsigned char *bytes, size_t size) {
    return ptx_read_bytes(ptx, label_of("memstrat_value%zu", index).text, bytes, size);
}

// An `exit` of the function's own would skip stores that the optimiser takes to be certain. A
// `trap` is what it makes of an atomic on the local copy, and of all that follows.
bool entry_read_probe(const char *ptx, Text *probe) {
    const char *ours =
        ptx_reach(ptx, "memstrat_probe", probe) ? strstr(probe->data, "exit;") : NULL;
    return ours && !ptx_mentions(ours + strlen("exit;"), "exit") &&
           !ptx_mentions(probe->data, "trap");
}

bool entry_probe_overwrites(const char *probe, size_t index, const ParameterType *type) {
    return type->passing == BY_REFERENCE && type->size <= MAX_PROBED_BYTES &&
           !ptx_mentions(probe, label_of("memstrat_old%zu", index).text);
}

void entry_read_kernel(const char *ptx, Text *lowered) {
    ptx_find_address_taken(ptx, "memstrat_find", lowered);
}

void entry_read_variable(const char *ptx, size_t index, Text *lowered) {
    ptx_find_pointee(ptx, label_of("memstrat_variable%zu", index).text, lowered);
}
