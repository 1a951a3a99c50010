from dataclasses import replace

import numpy as np
import pytest

from nodewake.models.faults.location.effects import Flow
from nodewake.models.faults.locator import Locator
from nodewake.models.faults.physics.circuit import Circuit
from nodewake.models.faults.physics.grid import Grid, Kind
from nodewake.models.faults.physics.probes import Probes, Sensor
from nodewake.models.faults.physics.tolerance import ROUGH
from nodewake.models.faults.refinement.belief import Belief, Update
from nodewake.models.faults.refinement.equations import equations
from nodewake.models.faults.refinement.history import Case, Confirmation, History
from nodewake.models.faults.refinement.labels import Label
from nodewake.models.faults.refinement.refine import Outcome, Refiner
from nodewake.models.faults.refinement.rehearsal import is_better, rebased
from nodewake.models.faults.refinement.samples import MAX_AT_A_PLACE, NEIGHBOURS, link, spread
from nodewake.models.faults.refinement.unknowns import Unknowns
from nodewake.models.faults.synthetic.labels import Labels
from nodewake.models.faults.synthetic.world import FIELD, Errors

READING_ERRORS = replace(FIELD, length=0.0)


def stretched(grid, **factors):
    return replace(
        grid, branches=tuple(replace(b, admittance=b.admittance / factors.get(b.name, 1)) for b in grid.branches)
    )


def recorded(model, real, sensors, count):
    """Cases, each rightly confirmed."""
    labels, probes = Labels(real, sensors, np.random.default_rng(3)), Probes.of(model, sensors)
    world = labels.world(READING_ERRORS)
    faults = [labels.scene(world).fault() for _ in range(count)]
    return [
        Case(number, rebased(fault.change, labels.probes, probes), model.closed, Confirmation(fault.truth.bus))
        for number, fault in enumerate(faults)
    ]


def refine(grid, sensors, cases):
    return Refiner(History(grid, tuple(cases)), sensors, None).refine()


def impedances(grid):
    """Of the lines beyond the first sensor, over their sum: voltages alone cannot tell the scale of all."""
    ohm = np.array([np.linalg.inv(b.admittance[:3, :3]).trace() for b in grid.branches if b.kind is Kind.LINE])[1:]
    return ohm / ohm.sum()


def line_sizes(grid):
    return np.array([1 / abs(b.admittance[0, 0]) for b in grid.branches if b.kind is Kind.LINE])


def comb(grid, teeth):
    """A trunk of the even buses, each with a lateral to the bus before it, and every line like the grid's last."""
    ends = [(0, 2), *((bus, end) for bus in range(2, 2 * teeth + 1, 2) for end in (bus - 1, bus + 2))][:-1]
    nodes = (3 * np.array(ends)[..., None] + np.arange(3)).reshape(-1, 6)
    lines = [replace(grid.branches[-1], name=f"l{end}", nodes=own) for (_, end), own in zip(ends, nodes, strict=True)]
    buses = tuple(map(str, range(2 * teeth + 1)))
    return Grid(buses, *np.divmod(np.arange(3 * len(buses)), 3), (grid.branches[0], *lines), grid.loads)


@pytest.fixture
def unrehearsed(monkeypatch):
    """Rehearsing is slow, and believes whatever the faults seem to show."""
    monkeypatch.setattr("nodewake.models.faults.refinement.refine.is_better", lambda *_: True)


@pytest.fixture(scope="module")
def real(grid):
    return stretched(grid, l2=1.15, l3=0.85 * np.exp(0.08j), l5=1.1, l6=0.85, l7=1.15 * np.exp(-0.08j), l8=0.9)


def test_slopes_agree_with_solving_the_corrected_grid(grid, sensors):
    locator, unknowns = Locator(grid, sensors), Unknowns(grid, sensors)
    probes, circuit = locator.probes, Circuit(grid)
    step = 0.01 * np.random.default_rng(0).standard_normal(len(unknowns))
    moved = Circuit(unknowns.corrected(step))
    solved = probes.phasors_pu(moved, moved.voltage) - probes.phasors_pu(circuit, circuit.voltage)
    flow = Flow(circuit, probes.transfer(circuit, np.ones(len(solved))))
    linear = step @ unknowns.effects(locator.search.quantities, flow)
    assert np.linalg.norm(linear - solved) < 0.1 * np.linalg.norm(solved)


def test_equations_hold_for_a_fault_inside_a_line_that_is_too_short(grid, sensors):
    real, line = stretched(grid, l7=1.03), [branch.name for branch in grid.branches].index("l7")
    labels, locator = Labels(real, sensors, np.random.default_rng(0)), Locator(grid, sensors)
    unknowns = Unknowns(grid, sensors)
    scene, site = labels.scene(labels.world(Errors(load=0.0))), list(labels.sites.branch).index(line)
    faulted = scene.circuit.faulted(labels.sites.short(site, 0, 0.4, 0.1))
    change = scene.record(None, labels.probes.faulted_pu(scene.circuit, faulted)).change
    answer, told = locator.answer(rebased(change, labels.probes, locator.probes)), Confirmation(6, line, 0.4)
    label = Label.of(answer, answer.log_evidence).confirmed(6, told)
    slopes, residual = equations(locator.search, unknowns, answer, label, told)
    (own,) = slopes[np.flatnonzero(unknowns.of_branch(line)[:, 0])[:1]]
    assert ROUGH.impedance * (own @ residual) / (own @ own) == pytest.approx(-0.03, rel=0.2)


def test_an_open_line_is_corrected_and_stays_open(grid, sensors):
    branches = tuple(replace(b, switch="tie", open=True) if b.name == "l8" else b for b in grid.branches)
    unknowns = Unknowns(replace(grid, branches=branches), sensors)
    tie = unknowns.corrected(np.ones(len(unknowns))).branches[-1]
    assert tie.open
    assert 1.05 < abs(tie.admittance[0, 0] / branches[-1].admittance[0, 0]) < 2


def test_faults_correct_the_lines_despite_a_wrong_confirmation(grid, real, sensors):
    cases = recorded(grid, real, sensors, 30)
    cases[6:] = [replace(case, confirmed=None) for case in cases[6:]]
    cases[0] = replace(cases[0], confirmed=Confirmation(7 if cases[0].confirmed.bus == 8 else 8))
    refined = refine(grid, sensors, cases)
    before, after = (np.abs(impedances(one) / impedances(real) - 1).mean() for one in (grid, refined.grid))
    assert after < before / 2
    assert sorted(refined.after.believed) == [1, 2, 3, 4, 5]


def test_light_loads_do_not_pass_for_short_lines(grid, sensors, unrehearsed):
    light = replace(grid, loads=replace(grid.loads, power_va=grid.loads.power_va / 2))
    cases = recorded(grid, stretched(light, l3=np.exp(0.1j), l7=np.exp(-0.1j)), sensors[:3], 40)
    refined = refine(grid, sensors[:3], [replace(case, confirmed=None) for case in cases])
    assert refined.outcome is Outcome.CORRECTED
    np.testing.assert_allclose(line_sizes(refined.grid), line_sizes(grid), rtol=0.03)


def test_currents_tell_the_scale_of_all_impedances(grid, sensors, unrehearsed):
    metered = [replace(sensors[0], line="l1"), *sensors[1:]]
    real = stretched(grid, **{branch.name: 1.1 for branch in grid.branches if branch.kind is Kind.LINE})
    refined = refine(grid, metered, recorded(grid, real, metered, 20))
    assert line_sizes(refined.grid).sum() == pytest.approx(line_sizes(real).sum(), rel=0.03)


def test_one_fault_that_is_not_where_it_seems_stretches_no_line(grid, unrehearsed):
    model, sensors = comb(grid, 16), [Sensor(str(bus), bus) for bus in range(2, 33, 2)]
    real = stretched(model, l4=np.exp(0.1j), l8=np.exp(-0.1j))
    cases = [replace(case, confirmed=None) for case in recorded(model, real, sensors, 30) if case.confirmed.bus != 3]
    # On a spur that the model lacks, beyond the end of a lateral.
    labels = Labels(stretched(real, l3=1.6), sensors, np.random.default_rng(1))
    stray = labels.scene(labels.world(READING_ERRORS)).fault(3).change
    cases.append(Case(99, rebased(stray, labels.probes, Probes.of(model, sensors)), model.closed))
    refined = refine(model, sensors, cases)
    assert refined.outcome is Outcome.CORRECTED
    np.testing.assert_allclose(line_sizes(refined.grid), line_sizes(model), rtol=0.05)


def test_lines_at_low_voltage_stay_as_they_are(grid, sensors):
    ratio = np.repeat([1, 30], 3)
    branches = [replace(b, admittance=900 * b.admittance) if b.name == "l7" else b for b in grid.branches]
    branches[-3] = replace(branches[-3], kind=Kind.FIXED, admittance=branches[-3].admittance * np.outer(ratio, ratio))
    loads = replace(grid.loads, rated_v=grid.loads.rated_v / np.where(grid.loads.nodes[:, 0] // 3 == 7, 30, 1))
    unknowns = Unknowns(replace(grid, branches=tuple(branches), loads=loads), sensors[:2])
    moved = unknowns.causes(np.ones(len(unknowns))).admittance[-4:] != 0
    assert moved.tolist() == [True, False, False, True]


def test_a_right_model_stays_despite_wrong_confirmations(grid, sensors):
    cases = recorded(grid, grid, sensors, 15)
    cases[:4] = [replace(case, confirmed=Confirmation((case.confirmed.bus + 1) % 9)) for case in cases[:4]]
    refined = refine(grid, sensors, cases)
    assert refined.grid is grid
    assert refined.outcome is Outcome.NO_ERROR


def test_a_few_faults_change_nothing(grid, real, sensors):
    assert refine(grid, sensors, recorded(grid, real, sensors, 3)).outcome is Outcome.TOO_FEW_PLACES


def test_a_correction_that_locates_worse_is_refused(grid, real, sensors):
    right, wrong = Locator(real, sensors), Locator(grid, sensors)
    assert not is_better(wrong, right, sensors, iter([real] * 12), np.random.default_rng(0))


def test_rebasing_keeps_the_volts(grid, real, sensors):
    (case,), old, new = recorded(grid, real, sensors, 1), Locator(grid, sensors).probes, Locator(real, sensors).probes
    assert not np.allclose(old.normal, new.normal)
    np.testing.assert_allclose(
        rebased(case.change, old, new).steady_pu * new.normal, case.change.steady_pu * old.normal
    )


@pytest.mark.parametrize("at_once", [4, 128])
def test_an_update_finds_a_wrong_family_and_resists_an_outlier(at_once, monkeypatch):
    monkeypatch.setattr("nodewake.models.faults.refinement.belief.FAULTS_AT_ONCE", at_once)
    random, true = np.random.default_rng(0), np.append(np.linspace(-2, 2, 10), np.zeros(10))
    update = Update(Belief.prior(20), np.repeat([0, 1], 10), np.zeros(20))
    for outlier in [100] + [1] * 10:
        slopes = random.standard_normal((20, 30))
        update.add(slopes, true @ slopes + outlier * random.standard_normal(30))
    belief = update.belief()
    np.testing.assert_allclose(belief.mean, true, atol=0.2)
    assert belief.log_evidence > 100


def test_confirmed_twins_overturn_a_systematic_mistake():
    mistaken, other = {4: 0.7, 5: 0.3}, {7: 0.9, 5: 0.1}
    votes = spread([mistaken] * 4 + [other, {}], {0: 5, 1: 5})
    label = Label(np.array([[4, 5]]), np.zeros((1, 2), int), np.log([[0.7, 0.3]]))
    assert label.voted(votes[3]).places[5] > 0.6
    assert votes[4] == votes[5] == {}


def test_a_crowded_place_keeps_few_links_and_its_confirmed_faults():
    count = 3 * MAX_AT_A_PLACE
    edges, _ = link([{1: 1.0}] * count, first=[count - 1])
    assert edges.shape == (2, NEIGHBOURS * count)
    assert np.count_nonzero(edges[0] == count - 1) == count - 1


def test_a_fault_that_is_recorded_again_counts_once(grid):
    first, again, later = (Case(onset_us, None, ()) for onset_us in (1_000_000, 1_033_333, 3_000_000))
    history = History(grid, (first,)).with_confirmations({first.onset_us: Confirmation(2)}).with_cases([later, again])
    assert [(case.onset_us, case.confirmed) for case in history.cases] == [(10**6, Confirmation(2)), (3 * 10**6, None)]
