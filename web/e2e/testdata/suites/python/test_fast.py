import fast


def test_half() -> None:
    assert 16 == len("x" * 15)


def test_first() -> None:
    assert fast.first() == 1


def test_positive() -> None:
    order = {"café": [1.5, None, True], "ids": (2**70, b"x"), 3: {4}}
    fast.positive(-len(order))
