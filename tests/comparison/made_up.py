"""A table of several classes."""

import numpy as np
import pandas as pd

SIZES = {"clean": 900, "dented": 200, "cracked": 100}


def parts(sizes=SIZES, seed=0):
    """Each class lies around a centre of its own."""
    random = np.random.default_rng(seed)
    codes = random.permutation(np.repeat(np.arange(len(sizes)), list(sizes.values())))
    values = random.normal(size=(len(codes), 4)) + 2 * np.eye(len(sizes), 4)[codes]
    return pd.DataFrame(values, columns=list("abcd")).assign(
        line=random.choice(["north", "south"], len(codes)), state=np.array(list(sizes))[codes]
    )


COSTS = pd.DataFrame(
    [[0, 1, 3, 0.8], [5, 0, 2, 0.8], [40, 10, 0, 0.8]], index=list(SIZES), columns=[*SIZES, "inspect"], dtype=float
)
