use super::*;

const CLOSE: &str = "fight --players 8 --side 8";

/// Replaces some bytes in whatever has them.
fn replace<const N: usize>(message: ToClient<'_>, [old, new]: [&[u8; N]; 2], out: &mut Vec<u8>) -> bool {
    let start = out.len();
    message.write(out);
    while let Some(at) = out[start..].windows(N).position(|bytes| bytes == old) {
        out[start + at..][..N].copy_from_slice(new);
    }
    true
}

fn is_hit(message: ToClient<'_>) -> bool {
    matches!(message, ToClient::Event(body) if body.windows(3).any(|bytes| bytes == b"hit"))
}

#[test]
fn bounded_components_are_stale_within_their_tier() {
    let result = run_through(pass, "graded", "fight --players 40 --side 48 --bounded");
    let staleness = &result["component_staleness_ms"];
    assert_eq!((faults_in(&result), &staleness["bound"]), (vec![], &json!(250.0)), "{result}");
    assert!(staleness["max"].as_f64() > Some(0.0), "{result}");
}

#[test]
fn a_simulated_fight_has_no_stale_component() {
    let result = json_of(&mut pvw("bench fight --players 40 --side 48 --simulated 3 --seconds 3"));
    assert_eq!((faults_in(&result), &result["component_staleness_ms"]["max"]), (vec![], &json!(0.0)), "{result}");
}

#[test]
fn a_hit_that_one_player_does_not_hear_counts_as_lost() {
    let withhold: Tamper =
        |connection, _, message, out| (connection == 2 && is_hit(message)) || pass(0, 0, message, out);
    assert_eq!(faults_in(&run_through(withhold, "graded", CLOSE)), ["lost"]);
}

#[test]
fn a_hit_that_is_heard_twice_counts_as_duplicated() {
    let repeat: Tamper =
        |_, _, message, out| pass(0, 0, message, out) && (!is_hit(message) || pass(0, 0, message, out));
    assert_eq!(faults_in(&run_through(repeat, "graded", CLOSE)), ["duplicated"]);
}

#[test]
fn a_component_that_is_wrong_for_one_player_counts_as_a_violation() {
    let garble: Tamper = |connection, _, message, out| match connection {
        2 => replace(message, [b"max", b"MAX"], out),
        _ => pass(0, 0, message, out),
    };
    assert_eq!(faults_in(&run_through(garble, "graded", CLOSE)), ["bound_violations"]);
}

#[test]
fn gear_that_is_wrong_for_all_counts_too() {
    let swap: Tamper = |_, _, message, out| replace(message, [b"oak_shield", b"elm_shield"], out);
    assert_eq!(faults_in(&run_through(swap, "graded", CLOSE)), ["bound_violations"]);
}

#[test]
fn mana_that_stands_still_for_all_counts_too() {
    // Gear's name is as long as mana's, so each can pass for the other.
    let swap: Tamper = |_, _, message, out| {
        let start = out.len();
        replace(message, [b"fight.mana", b"fight.MANA"], out);
        if let Some(at) = out[start..].windows(10).position(|bytes| bytes == b"fight.gear") {
            out[start + at..][..10].copy_from_slice(b"fight.mana");
        }
        true
    };
    let result = run_through(swap, "graded", CLOSE);
    assert!(result["component_staleness_ms"]["max"].as_f64() > Some(0.0), "{result}");
}
