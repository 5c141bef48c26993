//! Intervals as ISO 8601 durations, such as `P1M2DT3H4M5.5S`. Each part has its own sign.

use arrow::datatypes::IntervalMonthDayNano;

use super::cursor::Cursor;

const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;

pub fn print(interval: IntervalMonthDayNano) -> String {
    let part = |count: i64, unit| if count == 0 { String::new() } else { format!("{count}{unit}") };
    let nanos = interval.nanoseconds;
    let date = part(interval.months.into(), 'M') + &part(interval.days.into(), 'D');
    let mut time = part(nanos / HOUR, 'H') + &part(nanos % HOUR / MINUTE, 'M');
    let seconds = (nanos % MINUTE).abs();
    if seconds != 0 || date.len() + time.len() == 0 {
        let digits = format!("{}{}.{:09}", if nanos < 0 { "-" } else { "" }, seconds / SECOND, seconds % SECOND);
        time += digits.trim_end_matches('0').trim_end_matches('.');
        time.push('S');
    }
    if time.is_empty() { format!("P{date}") } else { format!("P{date}T{time}") }
}

pub fn parse(text: &str) -> Option<IntervalMonthDayNano> {
    let mut rest = Cursor(text.strip_prefix('P')?);
    let [mut months, mut days, mut nanos] = [0_i128; 3];
    let mut in_time = false;
    loop {
        in_time = in_time || rest.eat('T');
        let sign = if rest.eat('-') { -1 } else { 1 };
        let count = sign * i128::from(rest.digits().parse::<u64>().ok()?);
        let fraction = if rest.eat('.') { sign * i128::from(rest.fraction(9)?) } else { 0 };
        match (in_time, rest.one_of(&['Y', 'M', 'W', 'D', 'H', 'S'])?, fraction) {
            (false, 'Y', 0) => months += 12 * count,
            (false, 'M', 0) => months += count,
            (false, 'W', 0) => days += 7 * count,
            (false, 'D', 0) => days += count,
            (true, 'H', 0) => nanos = nanos.checked_add(count * i128::from(HOUR))?,
            (true, 'M', 0) => nanos = nanos.checked_add(count * i128::from(MINUTE))?,
            (true, 'S', _) => nanos = nanos.checked_add(count * i128::from(SECOND) + fraction)?,
            _ => return None,
        }
        if rest.is_done() {
            return Some(IntervalMonthDayNano::new(
                months.try_into().ok()?,
                days.try_into().ok()?,
                nanos.try_into().ok()?,
            ));
        }
    }
}
