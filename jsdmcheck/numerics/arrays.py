"""Array types, named for what they hold."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Singles = NDArray[np.float32]
type Integers = NDArray[np.int64]
type Flags = NDArray[np.bool_]
