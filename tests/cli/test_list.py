def test_list_names_scenarios_options_bugs_and_models(cli):
    done = cli("list")
    assert done.status == 0
    for word in ("raft", "--nodes", "--interval", "skip-log-check", "Models"):
        assert word in done.out


def test_list_as_json(cli):
    listed = cli("list", "--json").json
    assert "skip-log-check" in listed["scenarios"]["raft"]["bugs"]
    assert "nodes" in listed["scenarios"]["raft"]["options"]
    assert "raft" in listed["models"]
