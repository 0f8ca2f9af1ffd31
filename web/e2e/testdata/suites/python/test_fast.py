import fast


def test_half() -> None:
    assert 16 == len("x" * 15)


def test_first() -> None:
    assert fast.first() == 1


def test_positive() -> None:
    fast.positive(-1)
