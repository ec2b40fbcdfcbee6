//! `core`'s iterators and slice methods, on arguments and on local arrays.
use ruda::prelude::*;

rows!(iterator_chain, i32 => i32, |row| {
    let kept = row.iter().enumerate().filter(|(k, v)| *v % 3 != 0 || *k == 2).map(|(k, v)| (v >> 12) * k as i32);
    kept.chain(row.iter().rev().step_by(3).map(|v| v >> 20)).skip(1).sum()
});

rows!(windows_and_chunks, i16 => i32, |row| {
    let rises = row.windows(2).filter(|pair| pair[0] < pair[1]).count() as i32;
    let peaks: i32 = row.chunks(3).map(|chunk| *chunk.iter().max().unwrap() as i32).sum();
    let pairs: i32 = row.chunks_exact(2).map(|pair| (pair[0] as i32 * pair[1] as i32) >> 8).sum();
    rises + 16 * peaks + pairs
});

rows!(searches, u8 => u32, |row| {
    let first = row.iter().position(|&v| v > 200).map_or(15, |k| k as u32);
    let least = row.iter().enumerate().min_by_key(|(_, &v)| v).map_or(0, |(k, _)| k as u32);
    let flags = row.iter().any(u8::is_ascii_digit) as u32 | (row.iter().all(|&v| v > 20) as u32) << 1;
    first | least << 4 | flags << 8
});

rows!(slice_patterns, i32 => i32, |row| {
    let (mut rest, mut sum) = (&row[..(row[0] & 7) as usize], 0);
    loop {
        match rest {
            [] => break sum,
            [only] => break sum ^ only,
            [first, middle @ .., last] => (rest, sum) = (middle, sum / 2 + (first >> 4) - (last >> 4)),
        }
    }
});

rows!(median, f32 => f32, |row| {
    let mut sorted = [0.0; 8];
    sorted.copy_from_slice(row);
    for end in 1..sorted.len() {
        let mut k = end;
        while k > 0 && sorted[k - 1] > sorted[k] {
            sorted.swap(k - 1, k);
            k -= 1;
        }
    }
    sorted[3] + sorted[4]
});

rows!(local_arrays, u32 => u32, |row| {
    let mut items: [u32; 8] = row.try_into().unwrap();
    let (left, right) = items.split_at_mut(row[0] as usize % 8);
    left.reverse();
    right.iter_mut().for_each(|item| *item >>= 3);
    items[..row[1] as usize % 4].fill(5);
    items.map(|item| item ^ 9).iter().fold(0, |hash: u32, item| hash.rotate_left(5) ^ item)
});

rows!(small_matrices, i8 => i32, |row| {
    let mut grid = [[0i32; 3]; 3];
    for (k, &v) in row.iter().enumerate() {
        grid[v as u8 as usize % 3][k % 3] += v as i32;
    }
    grid.iter().flatten().zip(1..).map(|(v, weight)| v * weight).sum()
});

rows!(slice_equality, u8 => u32, |row| {
    let bits: [u8; 8] = core::array::from_fn(|k| row[k] & 1);
    (bits[..2] == bits[6..]) as u32 + 2 * bits.starts_with(&[1, 0]) as u32 + 4 * (row[..4] < row[4..]) as u32
});

map!(binary_search, u32 => u32, |v, w| {
    const STEPS: [u32; 9] = [1, 4, 9, 16, 25, 36, 49, 64, 81];
    let found = match STEPS.binary_search(&(v % 90)) { Ok(k) => 100 + k, Err(k) => k };
    (found * 16 + STEPS.partition_point(|&step| step < w % 90)) as u32
});

#[ruda]
pub fn either_slice(x: &[f32], y: &[f32], mut out: DisjointSlice<f32>) {
    let i = thread_index();
    let (near, far) = if i.get() % 3 == 0 { (x, y) } else { (&y[1..], x) };
    if let Some(out) = out.get_mut(&i) {
        *out = near.get(i.get() * 2).or(far.last()).copied().unwrap_or(-1.0);
    }
}

#[ruda]
pub fn grid_stride(x: &[i32], mut out: DisjointSlice<i32>) {
    for k in (thread_index().get()..x.len()).step_by(grid_dim().x * block_dim().x) {
        out.set(k, x[k] / 2 + out.get(k) / 2);
    }
}
