"""Generated programs, which must give exactly what NumPy gives."""

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from gather_reference import (
    DTYPES,
    EXACT_BINARY,
    EXACT_UNARY,
    OPERATORS,
    assert_as_numpy,
    edge_values,
    evaluate,
)

NUMBERS = ["0", "1", "2", "(-3)", "100", "0.5", "(-2.5)", "1e-3", "True", "pi", "inf"]


class Writer:
    """Adds statements that NumPy accepts, each on the values before it."""

    def __init__(self, random):
        self.random = random
        self.numpy = np.random.default_rng(random.randrange(1 << 30))
        self.arguments = {}
        self.values = {}
        self.statements = []
        shape = [
            random.choice([0, 1, 2, 3, 3, 4, 4, 5, 7, 70]) for _ in range(random.randint(1, 3))
        ]
        for _ in range(3):
            own = [random.choice([n, n, n, 1]) for n in shape[random.choice([0, 0, 0, 1]) :]]
            name = self.argument(self.numpy.choice(edge_values(random.choice(DTYPES)), own))
            self.values[name] = self.arguments[name]

    def argument(self, array):
        name = f"a{len(self.arguments)}"
        self.arguments[name] = np.asarray(array)
        return name

    def array(self):
        return self.random.choice([*self.values, *[*self.values][-1:] * 3])

    def operand(self):
        return self.random.choice(NUMBERS) if self.random.random() < 0.3 else self.array()

    def elementwise(self):
        pick, a, b, c = self.random.choice, self.array(), self.operand(), self.operand()
        return pick(
            [
                f"{a} {pick(OPERATORS)} {b}",
                f"{b} {pick(OPERATORS[:6])} {a} {pick(OPERATORS)} {self.array()}",
                f"{pick('+-~')}{a}",
                f"{pick(EXACT_UNARY + DTYPES)}({a})",
                f"{pick(EXACT_BINARY[2:])}({b}, {a})",
                # Which zero these give for 0 and -0 depends on NumPy's build.
                f"{pick(EXACT_BINARY[:2])}({b}, {a}) + False",
                f"clip({a}, {b}, {c}) + False",
                f"where({a}, {b}, {c})",
            ]
        )

    def index(self, size, shape):
        pick = self.random.choice
        bound = ["", "", "1", "-1", "2", "-3", "99"]
        choices = [":", f"{pick(bound)}:{pick(bound)}{pick(['', '', ':2', ':-1', ':-2'])}"]
        if size > 0:
            dtype = pick(DTYPES[1:9])
            own = [pick([n, n, 1]) for n in shape]
            array = self.argument(self.numpy.integers(-size * (dtype[0] == "i"), size, own, dtype))
            number = str(self.random.randrange(-size, size))
            choices += [array, f"{array} // 2", f"int64({self.array()}) % {size}", number]
        return pick(["", "", "", "None, "]) + pick(choices)

    def subscript(self):
        source = self.array()
        shape = [self.random.randint(0, 4) or 6 for _ in range(self.random.randint(0, 2))]
        indices = [self.index(size, shape) for size in self.values[source].shape]
        cut = self.random.randint(0, len(indices))
        if cut > 0 and self.random.random() < 0.7:
            return f"{source}[{', '.join(indices[:cut])}]"
        return f"{source}[{', '.join([*indices[:cut], '...', *indices[cut + 1 :]])}]"

    def reduction(self):
        pick, source = self.random.choice, self.array()
        value = self.values[source]
        name = pick(["sum", "mean", "min", "max", "argmin", "argmax"])
        fed = source
        if name in ("sum", "mean") and (value.dtype.kind == "f" or value.itemsize == 8):
            fed = (
                f"float32(int8({source}))" if name == "sum" else f"int16({source})"
            )  # Stays exact.
        if value.ndim > 0 and name[:3] != "arg" and self.random.random() < 0.4:
            offsets = np.sort(self.numpy.integers(0, len(value) + 1, self.random.randint(1, 6)))
            call = f"segment_{name}({fed}, {self.argument(offsets.astype(pick(DTYPES[1:9])))})"
        else:
            axis = pick([None, 0, -1, 1, (0, -1)])
            call = f"{name}({fed}, axis={axis}, keepdims={pick([False, True])})"
        return f"{call} + False"

    def add_statement(self):
        text = self.random.choice([self.elementwise] * 2 + [self.subscript, self.reduction])()
        try:
            [value] = evaluate(text, self.arguments | self.values)
        except (TypeError, ValueError, IndexError, OverflowError):
            return
        # NumPy's where wraps a number that does not fit; Headrace refuses it, as operators do.
        wraps = text.startswith("where") and "(-3)" in text and value.dtype.kind == "u"
        plus_bool = text.startswith("+") and value.dtype == bool  # Only NumPy 2.6 and later allow.
        if value.ndim <= 6 and value.size <= 30_000 and not wraps and not plus_bool:
            name = f"t{len(self.statements)}"
            self.statements.append(f"{name} = {text}")
            self.values[name] = value


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(16))
def test_generated_programs_match_numpy(gpu, seed):
    @hypothesis.seed(seed)
    @hypothesis.settings(max_examples=25)
    @hypothesis.given(st.randoms(use_true_random=True), st.integers(1, 12))
    def check(random, length):
        writer = Writer(random)
        for _ in range(length):
            writer.add_statement()
        results = [[*writer.values][-1], writer.array(), writer.array()]
        assert_as_numpy(gpu, "\n".join([*writer.statements, ", ".join(results)]), writer.arguments)

    check()
