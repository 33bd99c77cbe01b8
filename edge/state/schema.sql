-- Format 1. Times are Unix times.

-- `resets` guards `history`, so that a running daemon cannot undo a reset.
CREATE TABLE channels (
    machine TEXT, channel INTEGER, resets INTEGER NOT NULL DEFAULT 0, history TEXT,
    PRIMARY KEY (machine, channel)
);

CREATE TABLE alarms (
    id TEXT PRIMARY KEY, machine TEXT, channel INTEGER, model TEXT, level TEXT, reason TEXT,
    raised REAL, cleared REAL, acknowledged REAL, waveform_bytes INTEGER
);
CREATE INDEX standing_alarms ON alarms (machine) WHERE cleared IS NULL;

-- Apart from `alarms`, so that an acknowledgement rewrites only a short row.
CREATE TABLE evidence (alarm_id TEXT PRIMARY KEY REFERENCES alarms ON DELETE CASCADE, json TEXT);

-- Little-endian float32 in g: the part before the alarm, and the part after it.
CREATE TABLE waveforms (
    alarm_id TEXT REFERENCES alarms ON DELETE CASCADE, after INTEGER, samples BLOB,
    PRIMARY KEY (alarm_id, after)
);

CREATE TABLE shelves (machine TEXT PRIMARY KEY, until REAL, seconds REAL);

CREATE TABLE trends (
    machine TEXT, channel INTEGER, time INTEGER, condition TEXT, severity INTEGER,
    wear_level INTEGER, rms_g REAL, velocity_mm_s REAL, rise_db REAL,
    PRIMARY KEY (machine, channel, time)
) WITHOUT ROWID;

CREATE TABLE outbox (id TEXT PRIMARY KEY, topic TEXT, payload TEXT);
CREATE INDEX outbox_topics ON outbox (topic);
