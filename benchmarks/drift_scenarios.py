"""The scenarios on which the drift targets are stated.

`SCENARIOS[name](rng)` returns (reference, batch) as pandas frames of 1000 and 200 rows.
Names that start with `null_` have no drift. The others have one kind each, sized to be
hard but findable.
`CHANGED[name]` is the column to blame, where there is just one.
"""

import numpy as np
import pandas as pd

N_REFERENCE, N_BATCH = 1000, 200
PLANS = ["basic", "plus", "pro", "team"]
PLAN_SHARES = np.array([0.5, 0.3, 0.15, 0.05])


def customers(
    rng, n, shift=0.0, scale=1.0, correlation=0.6, plan_shares=PLAN_SHARES, missing=0.05
):
    """Ten mixed columns. `shift` and `scale` act on the normals behind the numbers."""
    z = rng.normal(size=(n, 8))
    z[:, 1] = correlation * z[:, 0] + np.sqrt(1 - correlation**2) * z[:, 1]
    z = z * scale + shift
    return pd.DataFrame(
        {
            "age": 40 + 10 * z[:, 0],
            "income": np.exp(10 + z[:, 1]),
            "score": z[:, 2],
            "balance": np.sinh(1.5 * z[:, 3]),
            "visits": np.floor(np.exp(0.5 + 0.7 * z[:, 4])),
            "usage": 1 / (1 + np.exp(-z[:, 5])),
            "tenure": np.where(rng.random(n) < missing, np.nan, 5 + z[:, 6]),
            "latency": np.exp(0.5 * z[:, 7]),
            "plan": rng.choice(PLANS, n, p=plan_shares),
            "region": rng.choice(list("ABCDEF"), n),
        }
    )


def frame(values):
    return pd.DataFrame(values).add_prefix("x")


def against_customers(rng, **change):
    return customers(rng, N_REFERENCE), customers(rng, N_BATCH, **change)


def alike(draw):
    return frame(draw(N_REFERENCE)), frame(draw(N_BATCH))


def null_customers(rng):
    return against_customers(rng)


def null_heavy_tails(rng):
    return alike(lambda n: rng.standard_cauchy((n, 10)))


def null_ties(rng):
    return alike(lambda n: rng.poisson(np.geomspace(0.01, 3, 10), (n, 10)))


def null_embeddings(rng):
    return embedding_shift(rng, effect=0.0)


def one_mean(rng, effect=0.27):
    return against_customers(rng, shift=effect * np.eye(8)[2])


def every_mean(rng, effect=0.12):
    return against_customers(rng, shift=effect)


def one_spread(rng, effect=0.25):
    return against_customers(rng, scale=1 + effect * np.eye(8)[2])


def correlation(rng, effect=0.27):
    """Age and income come apart; every column by itself is unchanged."""
    return against_customers(rng, correlation=0.6 - effect)


def outliers(rng, effect=0.06):
    reference, batch = against_customers(rng)
    batch.loc[rng.random(N_BATCH) < effect, "latency"] *= 20
    return reference, batch


def category_shares(rng, effect=0.13):
    return against_customers(
        rng, plan_shares=PLAN_SHARES + effect * np.array([-1, 0, 1, 0])
    )


def new_category(rng, effect=0.025):
    reference, batch = against_customers(rng)
    batch.loc[rng.random(N_BATCH) < effect, "plan"] = "trial"
    return reference, batch


def missing_rate(rng, effect=0.08):
    return against_customers(rng, missing=0.05 + effect)


def new_cluster(rng, effect=0.1):
    """Some rows come from one tight group within every column's usual range."""
    member = (rng.random(N_BATCH) < effect)[:, None]
    centre = 0.7 * np.array([1, 1, -1, 1, -1, 1, -1, -1])
    return against_customers(
        rng, shift=member * centre, scale=np.where(member, 0.25, 1.0)
    )


def embedding_shift(rng, effect=0.4):
    """64 correlated columns; one of their eight latent factors moves."""
    mixing = rng.normal(size=(8, 64))

    def draw(n, shift):
        return frame(
            (rng.normal(size=(n, 8)) + shift * np.eye(8)[0]) @ mixing
            + 2 * rng.normal(size=(n, 64))
        )

    return draw(N_REFERENCE, 0.0), draw(N_BATCH, effect)


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        null_customers,
        null_heavy_tails,
        null_ties,
        null_embeddings,
        one_mean,
        every_mean,
        one_spread,
        correlation,
        outliers,
        category_shares,
        new_category,
        missing_rate,
        new_cluster,
        embedding_shift,
    )
}
CHANGED = {
    "one_mean": "score",
    "one_spread": "score",
    "outliers": "latency",
    "category_shares": "plan",
    "new_category": "plan",
    "missing_rate": "tenure",
}
