//! Both ends of a journal, in one process.

use hipshim_journal::{Job, Listener, Writer};

/// What has been delivered, and in how many segments.
fn read(listener: &Listener) -> (Vec<u64>, usize) {
    let deliveries: Vec<_> =
        std::iter::from_fn(|| listener.accept()).flat_map(|from| from.receive()).collect();
    assert!(deliveries.iter().enumerate().all(|(index, delivery)| delivery.is_first == (index == 0)));
    let text: Vec<u8> = deliveries.iter().flat_map(|delivery| delivery.segment.read().unwrap()).collect();
    (str::from_utf8(&text).unwrap().lines().map(|line| line.parse().unwrap()).collect(), deliveries.len())
}

#[test]
fn records_outlive_their_writer_and_keep_their_order_across_segments() {
    let job = Job::new(vec![2, 63]);
    let listener = Listener::bind(&job).unwrap();
    let mut writer = Writer::open(Job::parse(&job.to_string()).unwrap()).unwrap();
    let records: Vec<u64> = (0..30_000).map(|number| u64::MAX - number).collect();
    records.iter().for_each(|record| writer.append(record).unwrap());
    assert!(writer.append(&"x".repeat(1 << 18)).is_err());
    drop(writer);
    assert_eq!(read(&listener), (records, 3));
}

#[test]
fn a_writer_learns_that_the_reader_has_closed() {
    let job = Job::new(vec![]);
    assert!(Writer::open(job.clone()).is_err());
    let listener = Listener::bind(&job).unwrap();
    let mut writer = Writer::open(job).unwrap();
    writer.append(&7).unwrap();
    assert!(writer.is_read());
    listener.close();
    assert!(!writer.is_read());
    assert_eq!(read(&listener), (vec![7], 1));
}

#[test]
fn a_job_writes_only_to_descriptors_that_it_kept() {
    let writable = ["/dev/stderr", "/dev/fd/63", "r.json", "/dev/stdout", "/proc/self/fd/5"]
        .map(|path| Job::new(vec![2, 63]).can_write(path.as_ref()));
    assert_eq!(writable, [true, true, true, false, false]);
    assert_eq!(["", "1", "1,2,x"].map(Job::parse), [None, None, None]);
}
