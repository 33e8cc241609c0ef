"""Lennard-Jones dynamics in double precision, over all pairs and images, and its data files."""

import itertools
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Model:
    sides: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray
    types: np.ndarray
    masses: np.ndarray
    epsilon: np.ndarray  # these three are types by types
    sigma: np.ndarray
    cutoff: np.ndarray
    bonds: list = field(default_factory=list)
    special: tuple = (0, 0, 0)
    shift: bool = False

    @property
    def ids(self):
        return 7 * np.arange(len(self.types)) + 3

    def weights(self):
        bonded = np.eye(len(self.types))
        for a, b in self.bonds:
            bonded[a, b] = bonded[b, a] = 1
        weights = np.ones_like(bonded)
        for bonds in (3, 2, 1):
            weights[np.linalg.matrix_power(bonded, bonds) > 0] = self.special[bonds - 1]
        np.fill_diagonal(weights, 0)
        return weights

    def interact(self, positions):
        """The forces, the energy and the virial."""
        nearest = positions[:, None] - positions
        nearest -= np.rint(nearest / self.sides) * self.sides
        reach = np.floor(self.cutoff.max() / self.sides + 0.5).astype(int)
        pair = np.ix_(self.types, self.types)
        forces, energy, virial = np.zeros_like(positions), 0, 0
        for image in itertools.product(*(range(-n, n + 1) for n in reach)):
            d = nearest + image * self.sides
            r = np.linalg.norm(d, axis=2)
            weights = (1 if any(image) else self.weights()) * (r < self.cutoff[pair])
            r[weights == 0] = 1
            s6, edge6 = (self.sigma[pair] / r) ** 6, (self.sigma / self.cutoff)[pair] ** 6
            scale = 4 * self.epsilon[pair] * weights
            energy += (scale * (s6 * s6 - s6 - self.shift * (edge6 * edge6 - edge6))).sum() / 2
            force_times_r = scale * (12 * s6 * s6 - 6 * s6)
            virial += force_times_r.sum() / 2
            forces += ((force_times_r / r**2)[..., None] * d).sum(axis=1)
        return forces, energy, virial

    def run(self, steps, timestep=0.005):
        """Each step's line of output; and the first forces and the last positions."""
        x, v, count = self.positions.copy(), self.velocities.copy(), len(self.types)
        mass = self.masses[self.types, None]
        forces, energy, virial = self.interact(x)
        first_forces, lines = forces, []
        for step in range(steps + 1):
            if step > 0:
                v += timestep / 2 * forces / mass
                x += timestep * v
                forces, energy, virial = self.interact(x)
                v += timestep / 2 * forces / mass
            mv2 = (mass * v * v).sum()
            temperature, total = mv2 / (3 * count - 3), (energy + mv2 / 2) / count
            pressure = (mv2 + virial) / (3 * self.sides.prod())
            lines.append([step, temperature, energy / count, 0, total, pressure])
        return np.array(lines), first_forces, x

    def text(self, style="full", hint=True, images=True, all_pairs=False):
        """A data file, with the box from -1 and the atoms shuffled."""
        kinds, ids = range(len(self.masses)), self.ids
        order = np.random.default_rng(0).permutation(len(ids))
        flags = np.floor((self.positions + 1) / self.sides).astype(int) * images

        def atom(i):
            molecule = [i // 4 + 1] * (style in ("bond", "molecular", "full"))
            charge = [0.0] * (style in ("charge", "full"))
            place = self.positions[i] - flags[i] * self.sides
            return [ids[i], *molecule, self.types[i] + 1, *charge, *place, *list(flags[i]) * images]

        sections = {"Masses": [[a + 1, self.masses[a], "# a comment"] for a in kinds]}
        if all_pairs:
            sections["PairIJ Coeffs # lj/cut"] = [
                [a + 1, b + 1, self.epsilon[a, b], self.sigma[a, b], self.cutoff[a, b]]
                for a, b in itertools.combinations_with_replacement(kinds, 2)
            ]
        else:
            sections["Pair Coeffs"] = [[a + 1, self.epsilon[a, a], self.sigma[a, a]] for a in kinds]
        sections[f"Atoms # {style}" if hint else "Atoms"] = [atom(i) for i in order]
        sections["Velocities"] = [[ids[i], *self.velocities[i]] for i in order[::-1]]
        lines = [["A title"], [], [len(ids), "atoms"], [len(kinds), "atom types"]]
        if self.bonds:
            lines += [[len(self.bonds), "bonds"], [1, "bond types"]]
            sections["Bonds"] = [[n + 1, 1, ids[a], ids[b]] for n, (a, b) in enumerate(self.bonds)]
        lines += [[-1, self.sides[k] - 1, f"{x}lo {x}hi"] for k, x in enumerate("xyz")]
        for name, rows in sections.items():
            lines += [[], [name], [], *rows]
        return "".join(" ".join(map(str, line)) + "\n" for line in lines)


def liquid(cells=(5, 5, 6), types=3, mix="geometric", bonded=False, **settings):
    """A shaken cubic lattice, whose atoms lie in several images of the box."""
    random = np.random.default_rng(1)
    sides = 1.15 * np.array(cells)
    positions = 1.15 * np.array(list(np.ndindex(*cells)), dtype=float)
    positions += random.uniform(-0.06, 0.06, positions.shape)
    positions += sides * random.integers(-2, 3, positions.shape)
    epsilon, sigma = np.linspace(1, 0.6, types), np.linspace(1, 0.85, types)
    epsilons = np.sqrt(np.outer(epsilon, epsilon))
    sigmas = {
        "geometric": np.sqrt(np.outer(sigma, sigma)),
        "arithmetic": np.add.outer(sigma, sigma) / 2,
        "sixthpower": (np.add.outer(sigma**6, sigma**6) / 2) ** (1 / 6),
    }[mix]
    if mix == "sixthpower":
        epsilons *= np.outer(sigma, sigma) ** 3 / sigmas**6
    count = len(positions)
    # Chains of 6, and a ring of 5 in which paths of two and three bonds meet.
    bonds = [(i, i + 1) for i in range(count - 1) if i % 6 != 5] + [(0, 4)] if bonded else []
    velocities = random.normal(size=positions.shape)
    masses, cutoffs = np.linspace(1, 2, types), np.full((types, types), 2.5)
    kinds = random.integers(types, size=count)
    return Model(
        sides, positions, velocities, kinds, masses, epsilons, sigmas, cutoffs, bonds, **settings
    )
