"""Small random kernels, each with its declarations and with NumPy's answer.

Every kernel stays inside its arrays under each of its declarations, right or wrong, and however it
is cut. Values are small integers, so every type and every order of adding gives one answer.
"""

from dataclasses import dataclass, field

import numpy as np

TYPES = {
    "short": np.int16,
    "int": np.int32,
    "long long": np.int64,
    "float": np.float32,
    "double": np.float64,
}
LIMITS = {
    "unsigned char": np.uint8,
    "short": np.int16,
    "int": np.int32,
    "unsigned": np.uint32,
    "long long": np.int64,
    "unsigned long long": np.uint64,
}
THREAD = "int i = blockIdx.x * blockDim.x + threadIdx.x;"
STALE = 77  # What an output holds before the call.


@dataclass
class Kernel:
    code: str
    inputs: list
    expected: np.ndarray | None  # None if no answer is right.
    right: list = field(default_factory=list)
    wrong: list = field(default_factory=list)  # Other whole lists of declarations.
    scalars: dict = field(default_factory=dict)
    before: np.ndarray | None = None  # The output, if the kernel reads it.
    elements: int | None = None  # If not the first input's length.
    may_be_cut: bool = True


class Dice:
    def __init__(self, seed):
        self._random = np.random.default_rng(seed)
        self.n = self.between(3000, 20_000)
        self.type = self.pick(*TYPES)

    def between(self, low, high):
        return int(self._random.integers(low, high, endpoint=True))

    def pick(self, *options):
        return options[self.between(0, len(options) - 1)]

    def values(self, n=None, low=-50, high=50):
        return self._random.integers(low, high, n or self.n, endpoint=True).astype(TYPES[self.type])

    def function(self, parameters, statement):
        """Either kind of function. In `statement`, `x[i]` is the element's own value."""
        if self.pick(True, False):
            return whole(parameters, f"if (i < n) {{ {statement} }}")
        return element(parameters.replace("T *", "T &"), statement.replace("[i]", ""))


def element(parameters, body):
    return f"__device__ void element({parameters}) {{ {body} }}"


def whole(parameters, body):
    return f"__global__ void work(int n, {parameters}) {{ {THREAD} {body} }}"


def linear(dice):
    x, z, a, b = dice.values(), dice.values(), dice.between(2, 9), dice.between(-9, 1)
    code = dice.function("const T *x, const T *z, T *y, T a, T b", "y[i] = a * x[i] + b - z[i];")
    return Kernel(code, [x, z], a * x + b - z, scalars={"a": a, "b": b})


def halo(dice):
    x, reach = dice.values(), dice.between(1, 5)
    body = f"y = x[before < {reach} ? 0 : -{reach}] - 2 * x[after < {reach} ? 0 : {reach}];"
    code = element("const T *x, T &y, size_t before, size_t after", body)
    left, right = np.r_[x[:reach], x[:-reach]], np.r_[x[reach:], x[-reach:]]
    return Kernel(code, [x], left - 2 * right, [f"halo x {reach}"], [[f"halo x {reach + 3}"]])


def neighbours(dice):
    x, reach = dice.values(), dice.between(1, 300)
    condition, holds = dice.pick(("true", True), ("x[i] < 0", x < 0), ("x[i] < -40", x < -40))
    body = f"if (i < n) y[i] = i >= {reach} && {condition} ? x[i] - x[i - {reach}] : x[i];"
    expected = np.where((np.arange(dice.n) >= reach) & holds, x - np.roll(x, reach), x)
    right = dice.pick([], [], ["uncut"])
    wrong = [["elementwise"]] if holds is True else []
    return Kernel(whole("const T *x, T *y", body), [x], expected, right, wrong)


def positions(dice):
    x, period = dice.values(), dice.pick(7, 13, 1001)
    wave = (np.arange(dice.n) % period).astype(x.dtype)
    from_first = f"if (i < n) y[i] = x[i] + (first + i) % {period};"
    code, expected = dice.pick(
        (element("const T &x, T &y, size_t index", f"y = x + T(index % {period});"), x + wave),
        (whole("const T *x, T *y, int first", from_first), x + wave),
        (whole("const T *x, T *y", f"if (i < n) y[i] = x[i] + i % {period};"), x + wave),
        (whole("const T *x, T *y", "if (i < n) y[i] = x[n - 1 - i];"), x[::-1]),
    )
    return Kernel(code, [x], expected)


def update(dice):
    x, y = dice.values(), dice.values()
    statement, expected = dice.pick(
        ("y[i] += x[i];", y + x),
        ("if (x[i] > 0) y[i] = x[i];", np.where(x > 0, x, y)),
        ("y[i] = y[i] > x[i] ? y[i] : x[i];", np.maximum(x, y)),
    )
    code = dice.function("const T *x, T *y", statement)
    return Kernel(code, [x], expected, dice.pick([], ["in_place y"]), [["out y"]], before=y)


def first_part(dice):
    x, y, share = dice.values(), dice.values(), dice.between(2, 5)
    code = whole("const T *x, T *y", f"if (i < n / {share}) y[i] = x[i];")
    expected = np.where(np.arange(dice.n) < dice.n // share, x, y)
    return Kernel(code, [x], expected, dice.pick([], ["in_place y"]), [["out y"]], before=y)


def reduction(dice):
    is_global = dice.pick(True, False)
    dice.type = "int" if is_global else dice.pick("int", "long long", "float", "double")
    x = dice.values(None, *dice.pick((-500, 500), (1, 500), (-500, -1)))
    steps = {
        "sum": ("y += x;", "atomicAdd", np.sum),
        "min": ("y = x < y ? x : y;", "atomicMin", np.min),
        "max": ("if (x > y) y = x;", "atomicMax", np.max),
    }
    name = dice.pick(*steps)
    step, atomic, reduce = steps[name]
    code = element("const T &x, T &y", step)
    if is_global:
        code = whole("const T *x, T *y", f"if (i < n) {atomic}(y, x[i]);")
    wrong = [[f"{other} y"] for other in steps if other != name]
    return Kernel(
        code,
        [x],
        np.array([reduce(x)], x.dtype),
        [f"{name} y", *dice.pick([], ["elementwise"])],
        wrong,
    )


def histogram(dice):
    dice.type = "int"
    bins = dice.between(2, 40)
    x = dice.values(None, 0, 100)
    code = whole("const T *x, T *y", f"if (i < n) atomicAdd(&y[unsigned(x[i]) % {bins}], 1);")
    expected = np.bincount(x % bins, minlength=bins).astype(x.dtype)
    return Kernel(
        code, [x], expected, [f"sum y {bins}"], [[f"max y {bins}"], [f"sum y {bins + 1}"]]
    )


def transpose(dice):
    width, height = dice.between(20, 150), dice.between(20, 150)
    x = dice.values(width * height)
    body = """int j = blockIdx.y * blockDim.y + threadIdx.y, h = n / w;
              if (i < w && j < h) y[i * h + j] = x[j * w + i];"""
    across, down = dice.pick((16, 16), (32, 4), (8, 2))
    block = f"block {across}, {down}"
    columns = f"grid (w + {across - 1}) / {across}"
    return Kernel(
        whole("const T *x, T *y, int w", body),
        [x],
        x.reshape(height, width).T.ravel(),
        [block, f"{columns}, (n / w + {down - 1}) / {down}"],
        [[], [block], [block, columns]],
        {"w": width},
        may_be_cut=False,
    )


def unequal_lengths(dice):
    group = dice.between(2, 6)
    x = dice.values(dice.n * group)
    body = "if (i < n) y[i] = x[i * k] - x[i * k + k - 1];"
    if dice.pick(True, False):
        right, wrong, elements = "length x n * k", "length x n * k + 1", dice.n
    else:
        body = body.replace("i < n", "i < n / k")
        right, wrong, elements = "length y n / k", "length y n", len(x)
    code = whole("const T *x, T *y, int k", body)
    expected = x[::group] - x[group - 1 :: group]
    return Kernel(code, [x], expected, [right], [[wrong]], {"k": group}, None, elements, False)


def table(dice):
    length = dice.between(2, 30)
    x, entries = dice.values(None, 0, 100), dice.values(length)
    body = f"y = t[unsigned(x) % {length}];"
    code = dice.pick(
        element("const T &x, const T *t, T &y", body),
        f"__constant__ T t[{length}];\n" + element("const T &x, T &y", body),
    )
    expected = entries[x.astype(int) % length]
    wrong = [[f"constant t {length + 1}"]]
    return Kernel(code, [x, entries], expected, [f"constant t {length}"], wrong)


def limits(dice):
    name = dice.pick(*LIMITS)
    least, most = (int(getattr(np.iinfo(LIMITS[name]), end)) for end in ("min", "max"))
    value = dice.pick(least, most, most - 1, most // 2 + 8, least - 1, most + 1)
    code = element(f"const T &x, {name} &y, {name} k", "y = x > 0 ? k : 1;")
    x = dice.values()
    expected = np.where(x > 0, LIMITS[name](value), 1) if least <= value <= most else None
    return Kernel(code, [x], expected, scalars={"k": value})


FAMILIES = [
    linear,
    halo,
    neighbours,
    positions,
    update,
    first_part,
    reduction,
    histogram,
    transpose,
    unequal_lengths,
    table,
    limits,
]


def decoy(dice):
    """Text that the compiler does not see, and that would change the answer if it were obeyed."""
    pragma = "#pragma memstrat " + dice.pick("steps 2", "width 3", "sum y", "scalar a 100")
    other = dice.pick(element, whole)("const T *z, const T *x, T *y, T b, T a", "")
    return dice.pick(
        "",
        f"#if 0\n{pragma}\n{other}\n#endif",
        f"#ifdef NEVER_DEFINED\n{other}\n#elif 1 > 2\n{pragma}\n#endif",
        f"/*\n{pragma}\n{other}\n*/",
        f"// {other} \\\n{pragma}",
        f"#undef UNUSED\n#define UNUSED \\\n{other}",
    )
