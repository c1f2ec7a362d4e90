from toolshake.testing.support import customers


def test_a_seed_gives_the_same_customers():
    assert customers(20, 3) == customers(20, 3) != customers(20, 4)


def test_no_two_open_alike():
    assert len({customer.lines[0] for customer in customers(500)}) == 500
