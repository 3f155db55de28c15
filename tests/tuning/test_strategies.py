from collections import Counter

import numpy as np
import pytest

from escuta import EscutaError
from escuta.options import TuningOptions
from escuta.tuning.space import PAPER, Gene, Space, read_space
from escuta.tuning.strategies import STRATEGIES, genetic
from escuta.tuning.trials import Objective, Trial, front

WIDE = Space(tuple(Gene(f"g{k}", 0, 10**9) for k in range(12)))  # no value is drawn twice


def test_fitness_is_the_papers():
    trial = Trial(0, 0, {}, [], rtf=1.067, awr=85.96)
    assert Objective(2.5, np.inf).fitness(trial) == pytest.approx(83.29, abs=0.005)


def test_the_papers_space():
    drawn = np.array([PAPER.draw(np.random.default_rng(seed)) for seed in range(20_000)])
    assert drawn.min(0).tolist() == [2, 2, 5, 5, 500, 20, 5, 5, 50, 60, 1, 2]
    assert drawn.max(0).tolist() == [8, 8, 25, 20, 5000, 500, 25, 20, 1000, 800, 7, 10]
    assert (PAPER.fixed["stack_size"], PAPER.fixed["max_expansions"]) == (500, 2000)


def test_each_generation_is_bred_as_in_the_paper():
    rng, options = np.random.default_rng(0), TuningOptions(strategy="genetic")
    assert options.budget == 320
    strategy = genetic(WIDE, options, None)
    population, fitness, mutated = next(strategy), {}, Counter()
    values = {value for genome in population for value in genome}
    for generation in range(200):
        for genome in population:
            fitness.setdefault(genome, rng.random())
        ranked = [sorted(group, key=fitness.get, reverse=True) for group in (fitness, population)]
        parents = ranked[0][:2] + ranked[1][:6] if generation else list(population)
        population = strategy.send([fitness[genome] for genome in population])
        assert len(population) == 8
        # A pair of children holds, gene by gene, just what two parents held.
        for pair in (population[0:2], population[2:4], population[4:6]):
            genes = np.sort(pair, axis=0)
            assert any(
                np.array_equal(genes, np.sort([a, b], axis=0)) for a in parents for b in parents
            )
        for mutant in population[6:]:
            kept = [k for k, value in enumerate(mutant) if value in values]
            assert any(all(parent[k] == mutant[k] for k in kept) for parent in parents)
            mutated[12 - len(kept)] += 1
            values.update(mutant)
    assert sorted(mutated) == list(range(1, 13))
    assert max(mutated.values()) < 55


@pytest.mark.parametrize("name", STRATEGIES)
def test_strategies_climb_and_repeat(name):
    space = Space(
        (Gene("x", -10.0, 10.0), Gene("y", 1, 1000, log=True), Gene("z", choices=("a", "b")))
    )

    def search(seed):
        strategy, tried = STRATEGIES[name](space, TuningOptions(seed=seed), None), {}
        batch = next(strategy)
        for _ in range(20):
            tried |= {
                (x, y, z): -abs(x - 3) - abs(np.log(y / 30)) - (z == "a") for x, y, z in batch
            }
            batch = strategy.send([tried[genome] for genome in batch])
        return tried

    assert search(0) == search(0) != search(1)
    assert max(search(0).values()) > -1


def test_the_front_equals_its_definition():
    points = np.random.default_rng(0).random((200, 2))
    trials = [Trial(k, 0, {}, [], rtf, awr) for k, (rtf, awr) in enumerate(points)]
    unbeaten = [a for a in trials if not any(b.rtf < a.rtf and b.awr > a.awr for b in trials)]
    assert front(trials) == sorted(unbeaten, key=lambda trial: trial.rtf)


def test_a_users_space(write):
    text = 'beam = [40, 90]\nsecond_pass = ["stack", "none"]\nhistory = 1\n'
    space = read_space(
        write("s", text + 'lm-weight = { low = 1, high = 9, also = ["lm_weight2"] }')
    )
    values = space.values(space.draw(np.random.default_rng(0)))
    assert values["lm_weight"] == values["lm_weight2"] != round(values["lm_weight"])
    assert (values["history"], len(values)) == (1, 5)
    for bad in (
        "baem = [1, 2]",
        "beam = [9, 1]",
        "beam = 4",
        "beam = []",
        "beam = { low = 1 }",
        "beam = [",
    ):
        with pytest.raises(EscutaError, match="s: "):
            read_space(write("s", bad))
