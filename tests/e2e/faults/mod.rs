//! Breaks one thing at a time on a machine that works, and checks that no guard is silently off and that no
//! helper withholds a result.
//!
//! The files are found by walking the machine after it has been used, so a new store is covered at once.
//! `HOOKCAGE_TEST_SEED` picks another sample, and `HOOKCAGE_TEST_FAULT` only the faults whose names hold it.

mod fault;
mod machine;

use fault::Fault;
use machine::Machine;

const SEED: u64 = 13;
const SAMPLE: usize = 40;

/// Tries the faults that `choose` leaves, and reports all that break a rule.
fn try_faults(choose: impl Fn(&mut Vec<Fault>, &mut fastrand::Rng)) {
    let seed = std::env::var("HOOKCAGE_TEST_SEED").map_or(SEED, |seed| seed.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(seed);
    let machine = Machine::used();
    let mut faults = Fault::all(&machine);
    assert!(faults.len() > 200, "the walk found too little: {}", faults.len());
    let only = std::env::var("HOOKCAGE_TEST_FAULT").unwrap_or_default();
    faults.retain(|fault| fault.to_string().contains(&only));
    choose(&mut faults, &mut rng);
    assert!(!faults.is_empty(), "no fault is named {only}");
    let mut broken = Vec::new();
    for fault in &faults {
        println!("{fault}");
        if let Err(why) = fault.during(&machine, &mut rng, |launch| machine.check(launch)) {
            broken.push(format!("{fault}: {why}"));
        }
        machine.restore();
    }
    let (count, all) = (broken.len(), faults.len());
    assert!(broken.is_empty(), "{count} of {all} faults broke a rule (seed {seed}):\n{}", broken.join("\n"));
}

#[test]
fn under_a_sample_of_faults_a_forbidden_call_is_held_or_the_person_is_told_and_a_result_arrives() {
    try_faults(|faults, rng| {
        // Compiling takes longer than all the other faults together.
        faults.retain(|fault| !fault.costs_a_compile());
        rng.shuffle(faults);
        faults.truncate(SAMPLE);
    });
}

#[test]
#[ignore = "tries every fault, which takes minutes"]
fn under_every_fault_a_forbidden_call_is_held_or_the_person_is_told_and_a_result_arrives() {
    try_faults(|_, _| {});
}
