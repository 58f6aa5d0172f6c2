use pvw_simulator::run_seed;

/// `.ci/run` runs many more, through the simulator's own command.
#[test]
fn random_faults_during_splits_merges_and_drains_lose_and_double_nothing() {
    for seed in 0..24 {
        run_seed(seed);
    }
}

#[test]
fn a_seed_replays_its_run_exactly() {
    assert_eq!(run_seed(7), run_seed(7));
    assert_ne!(run_seed(7), run_seed(8));
}
