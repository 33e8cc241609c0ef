"""Seeded renamings and edits of what nvcc wrote. SEEDS sets how many of each."""

import json
import os
import random
import re

import pytest

SEEDS = int(os.environ.get("SEEDS", "40"))
REGISTER = r"%(?:rd|rs|fd|r|f|p)\d+\b"
INSTRUCTION = re.compile(r"\t(@!?%p\d+ )?([a-z][\w.]*) *\t(.*);")


def renamed(text, rng):
    """Changes all that does not count."""
    text = re.sub(r"//.*", "", text)
    if rng.random() < 0.5:
        text = re.sub(r"\t\.loc\b.*\n", "", text)
    numbers = rng.sample(range(2000), 2000)
    text = re.sub(r"%(rd|rs|fd|r|f|p)(\d+)\b", lambda m: f"%{m[1]}_{numbers[int(m[2])]}", text)
    text = re.sub(r"%(rd|rs|fd|r|f|p)<\d+>", r"%\1_<2000>", text)

    local = r"\$L__BB\w+|\w+_param_\d+|__local_depot\d+|prototype_\d+|_ZZ\w+|\bparam\d+|DONE"
    private = r"\w+(?:5twice|6square)Ei\b"
    names = {}
    new = lambda m, stem: names.setdefault(m[0], f"{stem}{rng.getrandbits(40)}")  # noqa: E731
    text = re.sub(f"{local}|{private}", lambda m: new(m, "n"), text)
    text = re.sub(r"\$str(\$\d+)?", lambda m: new(m, "$str$"), text)

    def shuffled(match, parts):
        return "".join(rng.sample(parts(match[0]), len(parts(match[0]))))

    lines = lambda block: block.splitlines(keepends=True)  # noqa: E731
    text = re.sub(r"(?m)(^\t(\.(reg|shared|local) .*)?\n)+", lambda m: shuffled(m, lines), text)
    kernels = re.findall(r"(?ms)^\.visible \.entry .*?^}\n", text)
    order = iter(rng.sample(kernels, len(kernels)))
    return re.sub(r"(?ms)^\.visible \.entry .*?^}\n", lambda _: next(order), text)


class Site:
    """One instruction, with the other lines of its function."""

    def __init__(self, line, function):
        self.guard, self.opcode, operands = INSTRUCTION.fullmatch(line).groups("")
        self.operands = re.split(r", (?![^{]*})", operands)
        self.function = function

    def line(self, changes=(), guard=None, opcode=None):
        operands = [dict(changes).get(at, old) for at, old in enumerate(self.operands)]
        return f"\t{guard or self.guard}{opcode or self.opcode} \t{', '.join(operands)};"

    def sources(self):
        return [at for at, text in enumerate(self.operands) if at and re.fullmatch(REGISTER, text)]

    def are_alike(self, a, b):
        """Of another type, or computed alike: then exchanging them is no edit."""

        def values(name):
            return set(re.findall(rf"\t([\w.]+) *\t{name}, (.*);", self.function))

        return a.rstrip("0123456789") != b.rstrip("0123456789") or a == b or values(a) & values(b)


def swap_operands(site, rng):
    if len(site.sources()) >= 2:
        i, j = rng.sample(site.sources(), 2)
        if not site.are_alike(site.operands[i], site.operands[j]):
            return site.line({i: site.operands[j], j: site.operands[i]})


def change_constant(site, rng):
    if re.fullmatch(r"-?\d+", site.operands[-1]):
        return site.line({len(site.operands) - 1: str(int(site.operands[-1]) + rng.randint(1, 4))})


def change_comparison(site, rng):
    if found := re.match(r"setp\.(eq|ne|lt|le|gt|ge)\.", site.opcode):
        other = rng.choice([word for word in "eq ne lt le gt ge".split() if word != found[1]])
        return site.line(opcode=site.opcode.replace(f".{found[1]}.", f".{other}."))


def negate_guard(site, rng):
    if site.guard:
        return site.line(guard="@" + site.guard[2:] if "!" in site.guard else "@!" + site.guard[1:])


def remove_barrier(site, rng):
    if site.opcode == "bar.sync":
        return ""


def rewire_source(site, rng):
    if site.sources():
        at = rng.choice(site.sources())
        other = rng.choice(re.findall(REGISTER, site.function))
        if not site.are_alike(site.operands[at], other):
            return site.line({at: other})


def retarget_branch(site, rng):
    labels = re.findall(r"(\$L__BB\w+):\n(?:\t\.loc.*\n)*\t[a-z@]", site.function)
    if site.opcode.startswith("bra") and site.operands[0] in labels and len(labels) > 1:
        return site.line({0: rng.choice([name for name in labels if name != site.operands[0]])})


def edited(text, edit, rng):
    bodies = list(re.finditer(r"(?ms)^{\n.*?^}$", text))
    while True:
        body = rng.choice(bodies)
        lines = body[0].split("\n")
        at = rng.randrange(len(lines))
        if not INSTRUCTION.fullmatch(lines[at]):
            continue
        lines[at] = edit(Site(lines[at], body[0]), rng)
        if lines[at] is not None:
            return text[: body.start()] + "\n".join(lines) + text[body.end() :]


def counts_by_seed(diff, tmp_path, text, change, status):
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
    for seed in range(SEEDS):
        rng = random.Random(seed)
        pair = [text, renamed(change(text, rng), rng)]
        (tmp_path / f"a/{seed}.ptx").write_text(pair[seed % 2])
        (tmp_path / f"b/{seed}.ptx").write_text(pair[1 - seed % 2])
    comparisons = json.loads(diff("a", "b", "--json", status=status).stdout)["comparisons"]
    assert len(comparisons) == SEEDS
    return {each["left"]: each["counts"] for each in comparisons}


@pytest.fixture(scope="module")
def text(built):
    return (built / "kernels.ptx").read_text()


def test_renamings_are_the_same(diff, tmp_path, text):
    counts = counts_by_seed(diff, tmp_path, text, lambda text, rng: text, status=0)
    assert not any(any(each.values()) for each in counts.values())


@pytest.mark.parametrize(
    "edit",
    [
        swap_operands,
        change_constant,
        change_comparison,
        negate_guard,
        remove_barrier,
        rewire_source,
        retarget_branch,
    ],
)
def test_one_edit_is_reported_once(diff, tmp_path, text, edit):
    counts = counts_by_seed(diff, tmp_path, text, lambda t, rng: edited(t, edit, rng), status=1)
    totals = {name: c["added"] + c["removed"] + c["changed"] for name, c in counts.items()}
    assert {name: total for name, total in totals.items() if not 1 <= total <= 2} == {}


def bypass(site, rng):
    """Removes an instruction whose result has one reader, which then has no producer."""
    result = site.operands[0]
    if re.fullmatch(REGISTER, result) and len(re.findall(rf"{result}\b", site.function)) == 2:
        return ""


def test_a_removed_instruction_rewires_only_its_reader(diff, tmp_path, text):
    counts = counts_by_seed(diff, tmp_path, text, lambda t, rng: edited(t, bypass, rng), status=1)
    found = {name: (c["added"] + c["removed"], c["changed"]) for name, c in counts.items()}
    assert {name: pair for name, pair in found.items() if pair != (1, 1)} == {}
