"""Pairs of distributions whose divergences are known.

In each, the density ratio depends on one or two coordinates, or on the norm, so the
four f-divergences are sums over a fine grid of those.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

LINE = np.sinh(np.linspace(-14, 14, 400_001))


@dataclass(frozen=True)
class Case:
    """``draw(rng, n, is_batch)`` gives a sample, and `truth` the known values."""

    name: str
    family: str
    draw: Callable
    truth: dict
    shares: tuple = (1, 1)  # of the nominal number of rows
    categorical_columns: list | None = None

    def samples(self, seed, n_rows):
        """A reference and a batch."""
        rng = np.random.default_rng(seed)
        sizes = [round(share * n_rows) for share in self.shares]
        return self.draw(rng, sizes[0], False), self.draw(rng, sizes[1], True)


def from_masses(p, q):
    p, q = p.ravel() / p.sum(), q.ravel() / q.sum()
    middle, both = (p + q) / 2, p > 0
    return {
        "tv": abs(p - q).sum() / 2,
        "hellinger": np.sqrt(max(0, 1 - np.sqrt(p * q).sum())),
        "js": stats.entropy(middle, base=2)
        - (stats.entropy(p, base=2) + stats.entropy(q, base=2)) / 2,
        "kl": stats.entropy(q[both], p[both]) if q[~both].sum() < 1e-12 else np.inf,
    }


def on_line(p, q):
    return from_masses(p(LINE) * np.gradient(LINE), q(LINE) * np.gradient(LINE))


def shift(d, size, name="shift", family="shift", **options):
    def draw(rng, n, is_batch):
        return rng.standard_normal((n, d)) + is_batch * size / np.sqrt(d)

    truth = on_line(stats.norm.pdf, stats.norm(size).pdf)
    truth |= {"w1": size, "w1_l1": size * np.sqrt(d)}
    truth["sliced"] = size * stats.chi(1).mean() / stats.chi(d).mean()
    across = np.sqrt(2) * stats.ncx2(d, size**2 / 2).expect(np.sqrt) if size else 0
    truth["energy"] = size and np.sqrt(2 * across - 8**0.5 * stats.chi(d).mean())
    # At gamma = 1 / 4d, which is about what the median gives.
    within = (1 + 1 / d) ** (-d / 2)
    truth["mmd"] = np.sqrt(-2 * within * np.expm1(-(size**2) / (4 * d + 4)))
    return Case(f"{name} {size:g}, d={d}", family, draw, truth, **options)


def spread(d, sigma):
    def draw(rng, n, is_batch):
        return rng.standard_normal((n, d)) * (sigma if is_batch else 1)

    def density(scale):
        return lambda r: np.where(r > 0, stats.chi(d, scale=scale).pdf(abs(r)), 0)

    truth = on_line(density(1), density(sigma))
    truth["w1"] = abs(sigma - 1) * stats.chi(d).mean()
    truth["w1_l1"] = abs(sigma - 1) * stats.chi(1).mean() * d
    return Case(f"spread ×{sigma:g}, d={d}", "spread", draw, truth)


def first_column(name, family, d, reference, batch, others=stats.norm):
    """Only the first column changes. Each side is a list of (weight, distribution)."""

    def draw(rng, n, is_batch):
        weights, parts = zip(*(batch if is_batch else reference), strict=True)
        rows = others.rvs(size=(n, d), random_state=rng)
        drawn = [part.rvs(size=n, random_state=rng) for part in parts]
        rows[:, 0] = np.choose(rng.choice(len(parts), n, p=weights), drawn)
        return rows

    def total(side, method):
        return lambda x: sum(w * getattr(part, method)(x) for w, part in side)

    truth = on_line(total(reference, "pdf"), total(batch, "pdf"))
    gap = abs(total(reference, "cdf")(LINE) - total(batch, "cdf")(LINE))
    if np.isfinite(reference[0][1].mean()):
        truth["w1"] = np.trapezoid(gap, LINE)
    return Case(f"{name}, d={d}", family, draw, truth)


def correlation(d, rho):
    def draw(rng, n, is_batch):
        rows, r = rng.standard_normal((n, d)), rho * is_batch
        rows[:, 1] = r * rows[:, 0] + np.sqrt(1 - r**2) * rows[:, 1]
        return rows

    plane = np.stack(np.meshgrid(*[np.linspace(-8, 8, 801)] * 2), axis=-1)
    p, q = (
        stats.multivariate_normal(cov=[[1, r], [r, 1]]).pdf(plane) for r in (0, rho)
    )
    return Case(f"correlation {rho:g}, d={d}", "other", draw, from_masses(p, q))


def units():
    plain = shift(7, 1)

    def draw(rng, n, is_batch):
        return (plain.draw(rng, n, is_batch) + 100) * np.logspace(-6, 6, 7)

    truth = on_line(stats.norm.pdf, stats.norm(1).pdf)
    return Case("units 1e-6 to 1e6, d=7", "other", draw, truth)


def mixed(name, p, q, shifts):
    """A category with shares `p` and `q`, and three numbers, of which one moves."""

    def draw(rng, n, is_batch):
        group = rng.choice(len(p), n, p=q if is_batch else p)
        rows = rng.standard_normal((n, 3)) + (group % 3)[:, np.newaxis]
        rows[:, 0] += is_batch * shifts[group]
        return np.column_stack([group, rows])

    x = np.linspace(-10, 10, 2001)[:, np.newaxis]
    truth = from_masses(p * stats.norm.pdf(x), q * stats.norm.pdf(x - shifts))
    return Case(name, "mixed", draw, truth, categorical_columns=[0])


def cases():
    normal, t3, cauchy = [(1, stats.norm)], stats.t(3), stats.cauchy
    two_modes = [(0.5, stats.norm(-1, 0.5)), (0.5, stats.norm(1, 0.5))]
    far_mode = [(0.8, stats.norm), (0.2, stats.norm(3, 0.5))]
    zipf = 1 / np.arange(1, 201) / (1 / np.arange(1, 201)).sum()
    shares, signs = np.array([0.4, 0.3, 0.2, 0.1]), np.array([1, -1, 0, 2.0])
    return [
        *[shift(d, 1) for d in (1, 10, 50)],
        shift(10, 0.5),
        shift(5, 2),
        *[spread(*both) for both in [(1, 2), (6, 1.5), (10, 0.7), (50, 1.2)]],
        shift(10, 1, "8:1.5 rows, shift", shares=(1.6, 0.3)),
        first_column("two modes", "other", 5, normal, two_modes),
        first_column("a new mode", "other", 5, normal, far_mode),
        first_column("t(3) tails", "other", 5, [(1, t3)], [(1, stats.t(3, 1))], t3),
        first_column("Cauchy", "other", 5, [(1, cauchy)], [(1, cauchy(1))], cauchy),
        correlation(10, 0.7),
        units(),
        mixed("4 groups", shares, shares[::-1], signs),
        mixed("a new group", np.append(shares[1:] / 0.6, 0), shares, signs),
        mixed("200 groups", zipf, zipf, np.full(200, 0.7)),
        *[shift(d, 0, "equal: shift", "equal") for d in (1, 10, 50)],
        first_column(
            "disjoint", "disjoint", 5, [(1, stats.uniform)], [(1, stats.uniform(1.5))]
        ),
        first_column(
            "disjoint, nested",
            "disjoint",
            5,
            [(1, stats.uniform(-1, 2))],
            [(0.5, stats.uniform(-2, 1)), (0.5, stats.uniform(1, 1))],
        ),
    ]
