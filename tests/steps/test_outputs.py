"""The steps that write to more than one table."""

PEOPLE = "id,age,city\n1,30,Oslo\n2,12,Rome\n3,,Oslo\n4,70,Rome\n"


def test_split_rows_gives_each_output_its_steps_and_partitions(project):
    steps = """
        - split_rows:
            where: age > 21
            into:
              adults: {steps: [drop: age]}
              youths: {table: the_rest, partition_by: []}
    """
    project.load(PEOPLE, steps, "partition_by: [city]")
    assert project.rows("adults") == [{"id": 1, "city": "Oslo"}, {"id": 4, "city": "Rome"}]
    assert sorted(path.name for path in (project.folder / "lake/adults").iterdir()) == ["city=Oslo", "city=Rome"]
    assert project.column("id", "the_rest") == [2, 3]
    assert project.report["tables"] == ["adults", "the_rest"]


def test_split_fields_copies_the_keys(project):
    project.load(PEOPLE, "- split_fields: {fields: [age], keys: id, into: {ages: {}, places: {}}}")
    assert (list(project.types("ages")), list(project.types("places"))) == (["id", "age"], ["id", "city"])


def test_a_row_goes_to_every_route_that_it_matches_or_else_to_the_default(project):
    project.load(PEOPLE, "- route: {old: {where: age > 21}, roman: {where: city = 'Rome'}, other: {}}")
    assert [project.column("id", table) for table in ("old", "roman", "other")] == [[1, 4], [2, 4], [3]]


def test_rows_that_match_no_route_are_counted(project):
    project.load(PEOPLE, "- route: {old: {where: age > 21}}")
    assert project.report["rows_removed"] == 2
    assert project.report["tallies"] == {"rows removed because they matched no route": 2}


def test_a_record_that_one_output_rejects_reaches_none(project):
    steps = "- route: {whole: {where: true}, checked: {where: true, steps: [expect: age > 21]}}"
    project.load(PEOPLE, steps, status=3)
    assert project.column("id", "whole") == project.column("id", "checked") == [1, 4]


def test_a_changed_source_moves_its_rows_between_outputs_exactly_once(project):
    project.load(PEOPLE, "- split_rows: {where: age > 21, into: {adults: {}, youths: {}}}")
    assert project.run()["objects"] == 0
    project.write("in/a.csv", "id,age,city\n1,3,Oslo\n2,40,Rome\n")
    project.run()
    assert (project.column("id", "adults"), project.column("id", "youths")) == ([2], [1])


def numbers(count):
    return "n,pad\n" + "".join(f"{n},{'x' * 40}\n" for n in range(count))


def test_sample_copies_the_first_records_and_passes_all(project):
    assert len(project.load(numbers(20_000), "- sample: {records: 3}")) == 20_000
    assert project.column("n", "t_sample") == [0, 1, 2]


def test_sample_takes_records_by_chance_up_to_its_limit(project):
    project.load(numbers(40_000), "- sample: {records: 200, probability: 0.01, table: few}")
    taken = project.column("n", "few")
    assert len(set(taken)) == 200
    assert 10_000 < max(taken) < 35_000


def test_a_large_sample_goes_on_from_batch_to_batch(project):
    steps = """
        - sample: {records: 30000, table: first}
        - sample: {records: 4000000000, probability: 0.5, table: half}
        - filter: n % 7000 > 3000
        - sample: {records: 4000000000, probability: 0.5, table: filtered}
    """
    project.load(numbers(40_000), steps)
    assert project.column("n", "first") == list(range(30_000))
    half = project.column("n", "half")
    assert 19_000 < len(half) < 21_000
    assert project.column("n", "filtered") == [n for n in half if n % 7000 > 3000]


def test_text_is_kept_as_written_under_an_output_even_if_another_needs_the_type(project):
    steps = """
        - route:
            texts: {where: id > 0, steps: [apply_mapping: [[own, own, string], [shared, shared, string]]]}
            numbers: {where: true, steps: [select: [id, shared]]}
    """
    project.load("id,own,shared\n1,1.50,2.50\n", steps)
    assert project.rows("texts") == [{"own": "1.50", "shared": "2.50"}]
    assert project.rows("numbers") == [{"id": 1, "shared": 2.5}]
