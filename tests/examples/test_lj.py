import gzip
from pathlib import Path

import numpy as np
import pytest
from lj_reference import liquid

MODULE = Path(__file__).with_name("lj_pair.ptx")

PAIR = """Two atoms

2 atoms
2 atom types
0 8 xlo xhi
0 8 ylo yhi
0 8 zlo zhi

Masses

1 1
2 3

Pair Coeffs

1 1 1
2 1 1

Atoms

1 1 1 1 1
2 2 2 1 1
"""
PAIR_ATOMS = "1 1 1 1 1\n2 2 2 1 1\n"
BONDED_PAIR = PAIR.replace("2 atoms", "2 atoms\n1 bonds") + "\nBonds\n\n1 1 1 2\n"


def thermo(result):
    lines = result.stdout.splitlines()
    assert lines[1].split() == ["Step", "Temp", "E_pair", "E_mol", "TotEng", "Press"]
    return np.loadtxt(lines[2:-2], ndmin=2)


def frames(path):
    """The table of atoms, by step."""
    found = {}
    for frame in path.read_text().split("ITEM: TIMESTEP\n")[1:]:
        lines = frame.splitlines()
        assert lines[7] == "ITEM: ATOMS id type x y z ix iy iz vx vy vz fx fy fz"
        bounds, atoms = np.loadtxt(lines[4:7]), np.loadtxt(lines[8:], ndmin=2)
        assert len(atoms) == int(lines[2])
        assert (atoms[:, 2:5] >= bounds[:, 0]).all() and (atoms[:, 2:5] <= bounds[:, 1]).all()
        found[int(lines[0])] = atoms
    return found


@pytest.fixture
def lj(run_example, tmp_path):
    def run(text, *options, status=0):
        (tmp_path / "in.data").write_bytes(text if isinstance(text, bytes) else text.encode())
        return run_example("lj", "in.data", *options, status=status)

    return run


@pytest.fixture
def compare(lj, tmp_path):
    def run(model, steps, *options, text=None):
        special = ",".join(map(str, model.special))
        options = ["--steps", steps, "--thermo", 1, "--special", special, *options]
        result = lj(text or model.text(), "--dump", "out.dump", *options)
        lines, forces, positions = model.run(steps)
        np.testing.assert_allclose(thermo(result), lines, rtol=1e-4, atol=1e-4)
        dump = frames(tmp_path / "out.dump")
        first, last = dump[0], dump[steps]
        assert (first[:, 0] == model.ids).all() and (last[:, 1] == model.types + 1).all()
        np.testing.assert_allclose(first[:, 11:], forces, atol=2e-5 * np.abs(forces).max())
        np.testing.assert_allclose(last[:, 2:5] + last[:, 5:8] * model.sides, positions, atol=1e-4)
        return result

    return run


def test_the_lattice_has_the_energy_and_pressure_of_lammps_benchmark(run_example):
    """LAMMPS's bench/in.lj prints these. The potential part of both is the same at any size."""
    step, temperature, energy, _, _, pressure = thermo(
        run_example("lj", "--lattice", 5, "--steps", 0)
    )[0]
    assert (step, temperature) == (0, 1.44)
    assert energy == pytest.approx(-6.7733681, rel=1e-5)
    ideal = 0.8442 * 1.44
    assert pressure - ideal * 499 / 500 == pytest.approx(-5.0197073 - ideal * 31999 / 32000, 1e-5)


def test_a_melt_keeps_its_energy_and_momentum_and_repeats_exactly(run_example, tmp_path):
    options = ["--lattice", 4, "--shift", "--steps", 50, "--thermo", 20, "--dump-every", 30]
    lines = thermo(run_example("lj", *options, "--dump", "a.dump"))
    assert lines[:, 0].tolist() == [0, 20, 40, 50]
    assert np.ptp(lines[:, 4]) < 2e-3 and np.ptp(lines[:, 2]) > 0.5
    dump = frames(tmp_path / "a.dump")
    assert list(dump) == [0, 30, 50]
    assert np.abs(dump[50][:, 8:11].mean(axis=0)).max() < 1e-6
    run_example("lj", *options, "--dump", "b.dump", command=("run", "--threads", 1))
    assert (tmp_path / "a.dump").read_text() == (tmp_path / "b.dump").read_text()


@pytest.mark.parametrize("options", [[], ["--kernels", MODULE]], ids=["own", "module"])
def test_molecules_move_as_in_the_reference(compare, options):
    result = compare(
        liquid(bonded=True, special=(0, 0.25, 0.5), shift=True), 40, "--shift", *options
    )
    assert 2 <= int(result.stdout.split()[-1]) <= 10, "the lists are rebuilt, but only as needed"


def test_a_module_takes_more_types_than_its_fast_kernel(compare):
    compare(liquid(types=12), 2, "--kernels", MODULE)


@pytest.mark.parametrize("cells", [(1, 1, 6), (2, 3, 3), (1, 4, 9)])
def test_an_atom_meets_every_image_in_a_small_box(compare, cells):
    compare(liquid(cells, bonded=True, special=(0.5, 0, 1), shift=True), 10, "--shift")


def test_the_lists_grow_when_a_gas_falls_together(compare):
    model = liquid((3, 3, 3), types=1, shift=True)
    model.sides = np.full(3, 400.0)
    model.positions = 3.0 * np.array(list(np.ndindex(3, 3, 3)))
    model.velocities = 6 * (3 - model.positions)
    assert model.run(20)[0][[0, -1], 2].tolist() == [0, pytest.approx(-2, abs=1)]
    compare(model, 20, "--shift")


@pytest.mark.parametrize("mix", ["arithmetic", "sixthpower"])
def test_mixing(compare, mix):
    compare(liquid(mix=mix), 0, "--mix", mix)


def test_each_pair_of_types_can_have_its_own_coefficients(compare):
    model = liquid(types=2)
    model.epsilon[[0, 1], [1, 0]] = 1.5
    model.cutoff = np.array([[2.5, 2.0], [2.0, 2.8]])
    text = model.text(all_pairs=True)
    compare(model, 0, text=text)
    bare = text[: text.index("Masses")] + text[text.index("Atoms") :]
    pairs = ["*,*,1,1", f"2,1,1.5,{model.sigma[0, 1]},2", "2,2,0.6,0.85,2.8"]
    options = ["--mass=*,1", "--mass=2,2", *(f"--pair-coeff={pair}" for pair in pairs)]
    compare(model, 2, *options, text=bare)


@pytest.mark.parametrize("style", ["atomic", "charge", "bond", "molecular", "full"])
@pytest.mark.parametrize("hint, images", [(True, False), (False, True)])
def test_atom_styles(compare, style, hint, images):
    model = liquid()
    compare(model, 0, text=model.text(style, hint, images))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PAIR.replace("\n", "\r\n"),
        PAIR.replace(" ", "\t").rstrip(),
        PAIR.replace("Atoms\n", "# the atoms\nAtoms # id type x y z\n"),
        PAIR.replace("zhi\n", "zhi\n0 0 0 xy xz yz\n0 ellipsoids\n2 extra bond per atom\n"),
        PAIR.replace("Masses", "Atom Type Labels\n\n1 A\n2 B\n\nMasses").replace("2 2 2", "2 B 2"),
        PAIR.replace(PAIR_ATOMS, "1 1 1 1 1 1\n2 2 2 2 1 1\n"),  # the same in either style
    ],
)
def test_other_ways_to_write_a_file(lj, text):
    # At r = sigma the energy is 0, and the force 24.
    assert thermo(lj(text, "--steps", 0))[0] == pytest.approx([0, 0, 0, 0, 0, 24 / (3 * 8**3)])


@pytest.mark.parametrize(
    "units, joules, seconds, pascals",
    [("real", 4184 / 6.02214076e23, 1e-15, 101325), ("metal", 1.602176634e-19, 1e-12, 1e5)],
)
def test_units(lj, units, joules, seconds, pascals):
    text = PAIR.replace("Two atoms", f"timestep = 0, units = {units}")
    assert "--cutoff is needed" in lj(text, status=1).stderr
    options = ["--cutoff", 3, "--steps", 1, "--timestep", 1e-17 / seconds]
    lines = thermo(lj(text, *options))
    assert lines[0, 5] == pytest.approx(24 * joules / (3 * 8e-10**3) / pascals, rel=1e-5)
    masses = np.array([1, 3]) * 1.66053907e-27
    speeds = 24 * joules / 1e-10 / masses * 1e-17
    assert lines[1, 1] == pytest.approx((masses * speeds**2).sum() / (3 * 1.380649e-23), rel=1e-3)


def test_what_exerts_no_force_here_is_named(lj):
    text = BONDED_PAIR.replace("1 bonds", "1 bonds\n1 bond types") + "\nBond Coeffs\n\n1 300 1\n"
    text = text.replace(PAIR_ATOMS, "1 1 1 0.5 1 1 1\n2 1 2 -0.5 1 1 1\n")
    result = lj(text, "--steps", 1)
    assert "ignoring Bond Coeffs, charges" in result.stderr
    assert not thermo(result)[:, 1:].any(), "bonded atoms may overlap"


def test_an_ambiguous_style_must_be_named(lj):
    text = PAIR.replace(PAIR_ATOMS, "1 1 1 1 1 1\n2 1 2 2 1 1\n")
    assert "in.data:22: the atom style could be charge or molecular" in lj(text, status=1).stderr
    for style, mass in [("charge", 1), ("molecular", 3)]:
        lines = thermo(lj(text, "--atom-style", style, "--steps", 1, "--timestep", 1e-4))
        assert lines[1, 1] == pytest.approx(24e-4**2 * (1 + 1 / mass) / 3, rel=1e-4)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("Two atoms\n\n", "", ":7: the header, below its title line, has no 'N atoms'"),
        ("Two atoms\n", "Two\nlines\n", ":2: 'lines' is not a header line"),
        ("2 atoms", "99999999999 atoms", ":3: the number of atoms must be a whole number"),
        ("2 atoms", "16000000 atoms", ":22: Atoms ends after 2 lines"),
        ("2 atoms", "1 atoms", ":22: Atoms has more lines than the 1 atoms"),
        ("2 atoms", "2 atoms\n1 bonds", "there is no Bonds section"),
        ("2 atoms", "2 atoms\n1 ellipsoids", ":4: ellipsoids are not supported"),
        ("Two atoms", "units = si", ":1: units 'si' are not supported"),
        ("zhi\n", "zhi\n1 0 0 xy xz yz\n", ":8: triclinic boxes are not supported"),
        ("0 8 ylo yhi\n", "", "the header has no 'ylo yhi'"),
        ("0 8 ylo", "8 0 ylo", ":6: the box's upper bound"),
        ("0 8 ylo", "0 1e9 ylo", "a side of the box is 1e+09"),
        ("0 8 ylo", "0 0.01 ylo", "a side of the box is 0.01"),
        ("2 3\n", "2 0\n", ":12: a mass must be positive"),
        ("2 3\n", "1 3\n", ":12: a second mass"),
        ("Masses\n\n1 1\n2 3\n", "", "type 1 has no mass"),
        ("Pair Coeffs\n\n1 1 1\n2 1 1\n", "", "type 1 has no coefficients"),
        ("\n", "\r", ":1: lines must end with LF or CRLF"),
        ("Pair Coeffs", "Pair Coeffs # morse", ":14: pair style 'morse' is not supported"),
        ("Pair Coeffs", "Bodies", ":14: the section 'Bodies' is not supported"),
        ("\n2 1 1\n", "\n2 1 1e9\n", "beyond single precision"),
        ("Atoms", "Atoms # sphere", ":19: atom style 'sphere' is not supported"),
        ("Atoms", "Atoms # full", ":21: atom style full has 7 or 10 columns, not 5"),
        ("2 2 2 1 1", "2 3 2 1 1", ":22: '3' is not an atom type from 1 to 2"),
        ("2 2 2 1 1", "1 2 2 1 1", ":22: a second atom with id 1"),
        ("2 2 2 1 1", "2 2 nan 1 1", ":22: 'nan' is not a number"),
        ("2 2 2 1 1", "2 2 2,5 1 1", ":22: '2,5' is not a number"),
        ("2 2 2 1 1", "2 2 1e30 1 1", ":22: the atom is too far outside the box"),
        ("2 2 2 1 1", "2 2 2 1", ":22: the line has 4 columns"),
        ("2 2 2 1 1", "2 2 2 1 1\nVelocities\n1 0 0 0\n5 0 0 0", ":25: there is no atom 5"),
        ("2 2 2 1 1", "2 2 9 1 1", "step 0: atom 1 is lost"),
        ("2 2 2 1 1", "2 2 1.25 1 1", "atom 2 is 0.25 from it"),
    ],
)
def test_bad_files(lj, old, new, message):
    assert message in lj(PAIR.replace(old, new), status=1).stderr


@pytest.mark.parametrize(
    "data", [PAIR.encode("utf-16"), gzip.compress(PAIR.encode(), mtime=0)], ids=["utf-16", "gzip"]
)
def test_a_file_that_is_not_plain_text(lj, data):
    assert "in.data:1: not plain text" in lj(data, status=1).stderr


@pytest.mark.parametrize(
    "options, message",
    [
        (["--lattice", 2], "either one data file or --lattice"),
        (["--special", "0,1"], "--special takes three weights"),
        (["--special", "0,1,1,1"], "--special takes three weights"),
        (["--mass", "3,1"], "--mass takes one of the types"),
        (["--pair-coeff", "1,1,nan,1"], "--pair-coeff takes"),
        (["--timestep", 0], "--timestep takes a number"),
        (["--dump", "in.data"], "would replace the data file"),
        (["--dump", "missing/out.dump"], "cannot write"),
        (["--kernels", "missing.ptx"], "missing.ptx: "),
    ],
)
def test_bad_options(lj, options, message):
    assert message in lj(PAIR, *options, status=1).stderr


@pytest.mark.parametrize(
    "name, message", [("other", "there is no kernel_pair"), ("kernel_pair", "wrong parameters")]
)
def test_a_module_without_the_right_kernel(lj, tmp_path, name, message):
    header = ".version 8.0\n.target sm_80\n.address_size 64\n"
    (tmp_path / "k.ptx").write_text(f"{header}.entry {name}(.param .u64 x) {{ ret; }}")
    assert message in lj(PAIR, "--kernels", "k.ptx", status=1).stderr


def test_a_run_that_loses_an_atom_keeps_the_earlier_trajectory(run_example, tmp_path):
    (tmp_path / "out.dump").write_text("earlier")
    result = run_example("lj", "--lattice", 3, "--timestep", 0.1, "--dump", "out.dump", status=1)
    assert "is lost" in result.stderr and "step 0" not in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_lists_that_cannot_fit_are_refused_before_they_are_built(run_example):
    result = run_example("lj", "--lattice", 20, "--cutoff", 300, status=1)
    assert "neighbours, but with so many atoms the limit is 67106" in result.stderr


def test_a_crowd_in_one_place_is_refused_before_its_pairs_are_counted(lj):
    crowd = "".join(f"{n + 1} 1 1 1 1\n" for n in range(70000))
    text = PAIR.replace("2 atoms", "70000 atoms").replace("0 8", "0 80").replace(PAIR_ATOMS, crowd)
    assert "crowded into one cell" in lj(text, status=1).stderr
