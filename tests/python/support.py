import numpy as np


def same(actual, expected, rtol=0.0):
    """In form, type, shape and value."""
    if isinstance(expected, tuple | list):
        assert len(actual) == len(expected)
        for place, pair in enumerate(zip(actual, expected, strict=True)):
            try:
                same(*pair, rtol)
            except AssertionError as error:
                raise AssertionError(f"item {place}: {error}") from None
    elif rtol and np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=rtol, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


def rows_of(values, offsets):
    return [values[begin:end] for begin, end in zip(offsets[:-1], offsets[1:], strict=True)]
