from toolshake.shadow.budget import Budget
from toolshake.wire import Reply, Usage


def test_charges_lapse_after_the_period(question, lookup):
    now = 0
    budget = Budget(1000, 60, lambda: now)
    budget.charge(question, Reply((lookup,), Usage(600, 100)))
    now = 59
    assert budget.hold(300)
    assert not budget.hold(1)
    now = 60
    assert budget.hold(700)


def test_estimates_learn_from_costly_replies(question, lookup):
    budget = Budget(10**6, 60)
    for _ in range(5):
        budget.charge(question, Reply((lookup,), Usage(100, 9900)))
    assert 9000 < budget.estimate(question) <= 10_000
