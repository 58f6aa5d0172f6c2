//! Reads a movement trace: rows of `time,id,x,y,z`, however a spreadsheet has saved them.

use anyhow::{Context, Result, bail, ensure};
use pvw_world::{DVec3, Pose};
use std::collections::HashMap;

const COLUMNS: [&str; 5] = ["time", "id", "x", "y", "z"];
const SEPARATORS: [u8; 4] = *b",;\t|";
/// How far down the header may be.
const TITLE_LINES_MAX: usize = 50;

/// Each person's positions, in order of time. People are in order of first appearance.
#[derive(Debug, PartialEq)]
pub struct Trace {
    pub(crate) people: Vec<Vec<(f64, DVec3)>>,
}

fn rows(text: &str, separator: u8) -> csv::StringRecordsIntoIter<&[u8]> {
    let mut reader = csv::ReaderBuilder::new();
    reader
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes())
        .into_records()
}

/// Where each of [`COLUMNS`] is, if this line is the header. A unit may follow a name, as in `x (m)`.
fn columns_in(line: &str, separator: u8) -> Option<(Vec<usize>, usize)> {
    let header = rows(line, separator).next()?.ok()?;
    let is = |name: &str, cell: &str| {
        cell.split(['(', '[']).next().is_some_and(|cell| cell.trim().eq_ignore_ascii_case(name))
    };
    let columns = COLUMNS.iter().map(|name| header.iter().position(|cell| is(name, cell))).collect::<Option<_>>()?;
    Some((columns, header.len()))
}

/// Reads numbers, and makes sure that the whole file means one thing by a comma.
#[derive(Default)]
struct Numbers {
    /// The decimal mark, and the line that first had it.
    mark: Option<(char, usize)>,
    /// The first number such as `1,234`, while no other has shown its mark to be a decimal mark.
    doubtful: Option<(String, usize)>,
    is_sure: bool,
}

impl Numbers {
    fn read(&mut self, text: &str, line: usize) -> Result<f64> {
        let number =
            text.replace(',', ".").replace('\u{2212}', "-").parse::<f64>().ok().filter(|number| number.is_finite());
        let number = number.with_context(|| format!("{text:?} is not a finite number"))?;
        if let Some((at, mark)) = text.char_indices().find(|(_, c)| ['.', ','].contains(c)) {
            let (first, first_line) = *self.mark.get_or_insert((mark, line));
            ensure!(
                first == mark,
                "{text:?} has {mark:?} where line {first_line} has {first:?}; use one decimal mark, and none for thousands"
            );
            if text.len() - at == 4 && (1.0..1000.0).contains(&number.abs()) {
                self.doubtful.get_or_insert_with(|| (text.into(), line));
            } else {
                self.is_sure = true;
            }
        }
        Ok(number)
    }
}

impl Trace {
    pub fn parse(text: &str) -> Result<Self> {
        let lines =
            text.trim_start_matches('\u{feff}').split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
        let mut lines = (1..).zip(lines);
        let header = lines.by_ref().take(TITLE_LINES_MAX).find_map(|(_, line)| {
            SEPARATORS.into_iter().find_map(|separator| Some((separator, columns_in(line, separator)?)))
        });
        let (separator, (columns, width)) = header.context("it has no header; start it with the line time,id,x,y,z")?;
        let first_line = lines.clone().next().map_or(1, |(number, _)| number);
        let body = lines.map(|(_, line)| line).collect::<Vec<_>>().join("\n");

        let (mut numbers, mut ids, mut people) = (Numbers::default(), HashMap::new(), Vec::<Vec<_>>::new());
        for row in rows(&body, separator) {
            let row = row?;
            // The reader gives the position at which it began to look, which may be on an empty line above.
            let (at, line) = row.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
            let line = first_line + line - 1 + body.bytes().skip(at).take_while(|&byte| byte == b'\n').count();
            if row.iter().all(str::is_empty) {
                continue;
            }
            let mut read = || {
                ensure!(
                    row.iter().skip(width).all(str::is_empty),
                    "it has {} values, and the header has {width}",
                    row.len()
                );
                let cell = |column: usize| {
                    row.get(columns[column])
                        .filter(|cell| !cell.is_empty())
                        .with_context(|| format!("{} is missing", COLUMNS[column]))
                };
                let mut number = |column| {
                    numbers.read(cell(column)?, line).with_context(|| format!("in column {}", COLUMNS[column]))
                };
                let (time, position) = (number(0)?, DVec3::new(number(2)?, number(3)?, number(4)?));
                Pose::at(position).check()?;
                Ok((cell(1)?.to_owned(), time, position))
            };
            let (id, time, position) = read().with_context(|| format!("line {line}"))?;
            let person = *ids.entry(id).or_insert(people.len());
            people.resize_with(people.len().max(person + 1), Vec::new);
            people[person].push((time, position));
        }
        if let Some((text, line)) = numbers
            .doubtful
            .filter(|_| !numbers.is_sure && numbers.mark.is_some_and(|(mark, _)| (mark == ',') != (separator == b';')))
        {
            bail!(
                "line {line}: {text:?} may be thousands or a fraction; write it with no mark for thousands, or with a fourth decimal"
            );
        }
        ensure!(!people.is_empty(), "it has no rows below its header");
        people.iter_mut().for_each(|rows| rows.sort_by(|a, b| a.0.total_cmp(&b.0)));
        Ok(Self { people })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "time,id,x,y,z\n0,7,-1.5,0,2\n0,8,3,0,4.25\n0.5,7,-1.25,0,2\n";

    #[test]
    fn files_as_people_save_them_read_like_clean_ones() {
        let ann = vec![(0.0, DVec3::new(-1.5, 0.0, 2.0)), (0.5, DVec3::new(-1.25, 0.0, 2.0))];
        let expected = Trace { people: vec![ann, vec![(0.0, DVec3::new(3.0, 0.0, 4.25))]] };
        for text in [
            CLEAN.into(),
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
            CLEAN.replace('\n', "\r"),
            CLEAN.replace(',', ";").replace('.', ",").replace('\n', "\n;;;;\n\n"),
            CLEAN.replace(',', "\t").to_uppercase(),
            format!("Run 3, \"hall\n\n{}", CLEAN.replace(',', " , ")),
            "note,Z (m),Y,X,ID,Time [s]\n,2,0,-1.25,7,0.5\n\"a, b\",2,0,-1.5,7,0\n,4.25,0,3,8,0,,\n".into(),
        ] {
            assert_eq!(Trace::parse(&text).unwrap(), expected, "{text:?}");
        }
    }

    #[test]
    fn a_bad_row_is_named_by_its_line() {
        for (row, expected) in [
            ("1,7,NaN,0,0", "line 7: in column x: \"NaN\" is not a finite number"),
            ("1,7,1,0,inf", "line 7: in column z: \"inf\" is not a finite number"),
            ("1,7,1,0", "line 7: z is missing"),
            ("1,,1,0,0", "line 7: id is missing"),
            ("1,7,1,5,0,2,5", "line 7: it has 7 values, and the header has 5"),
            ("1,7,\"1,234\",0,0", "line 7: in column x: \"1,234\" has ',' where line 3 has '.'"),
            ("1,7,1e12,0,0", "line 7: the position"),
        ] {
            let error = format!("{:#}", Trace::parse(&format!("A title\r\n{CLEAN}\r\n{row}")).unwrap_err());
            assert!(error.starts_with(expected), "{error}");
        }
        for (text, expected) in [
            ("", "no header"),
            ("time;id;x;y;z\n0;1;1.050;0;950", "thousands"),
            ("time,id,x,y,z", "no rows"),
            ("time,id,x,y,z\n0,1,\"1,583\",0,0", "thousands"),
        ] {
            assert!(Trace::parse(text).unwrap_err().to_string().contains(expected), "{text:?}");
        }
    }
}
