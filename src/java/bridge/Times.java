package combdb;

import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.sql.Date;
import java.sql.Timestamp;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import org.apache.hadoop.hive.common.type.HiveIntervalDayTime;
import org.apache.hadoop.hive.serde2.io.DateWritable;
import org.apache.hadoop.hive.serde2.io.HiveIntervalDayTimeWritable;
import org.apache.hadoop.hive.serde2.io.TimestampWritable;
import org.apache.hadoop.hive.serde2.objectinspector.PrimitiveObjectInspector;

/** Makes and reads the writables of one date or time type. Their classes differ between Hive 2 and Hive 3. */
final class Times {
    private static final String VALUES = "org.apache.hadoop.hive.common.type.";
    private static final long FIRST_GREGORIAN_DAY = LocalDate.of(1582, 10, 15).toEpochDay();

    private final Class<?> writable;
    private Constructor<?> wrap;
    private Constructor<?> newInstant;
    private Method newTimestamp;
    private Method whole;
    private Method nanos;

    private Times(PrimitiveObjectInspector type) {
        writable = type.getPrimitiveWritableClass();
    }

    /** Null for any other type. */
    static Times of(PrimitiveObjectInspector type) throws ReflectiveOperationException {
        Times times = new Times(type);
        switch (type.getPrimitiveCategory().name()) {
            case "DATE":
                times.wrap = times.writable.getConstructor(int.class);
                times.whole = times.writable.getMethod("getDays");
                return times;
            case "INTERVAL_DAY_TIME":
                return times;
            case "TIMESTAMP":
                if (times.writable == TimestampWritable.class) {
                    return times;
                }
                Class<?> timestamp = Class.forName(VALUES + "Timestamp");
                times.newTimestamp = timestamp.getMethod("ofEpochSecond", long.class, int.class);
                return times.wrapping(timestamp);
            case "TIMESTAMPLOCALTZ":
                Class<?> instant = Class.forName(VALUES + "TimestampTZ");
                times.newInstant = instant.getConstructor(long.class, int.class, ZoneId.class);
                return times.wrapping(instant);
            default:
                return null;
        }
    }

    private Times wrapping(Class<?> value) throws ReflectiveOperationException {
        wrap = writable.getConstructor(value);
        whole = writable.getMethod("getSeconds");
        nanos = writable.getMethod("getNanos");
        return this;
    }

    Object date(int days) throws ReflectiveOperationException {
        // Hive 2 counts the days of older dates in the Julian calendar.
        if (writable == DateWritable.class && days < FIRST_GREGORIAN_DAY) {
            return new DateWritable(Date.valueOf(LocalDate.ofEpochDay(days)));
        }
        return wrap.newInstance(days);
    }

    int days(Object date) throws ReflectiveOperationException {
        int days = (Integer) whole.invoke(date);
        if (writable == DateWritable.class && days < FIRST_GREGORIAN_DAY) {
            return (int) ((DateWritable) date).get().toLocalDate().toEpochDay();
        }
        return days;
    }

    Object time(long seconds, int nanoseconds) throws ReflectiveOperationException {
        if (writable == HiveIntervalDayTimeWritable.class) {
            return new HiveIntervalDayTimeWritable(new HiveIntervalDayTime(seconds, nanoseconds));
        } else if (writable == TimestampWritable.class) {
            return new TimestampWritable(Timestamp.valueOf(LocalDateTime.ofEpochSecond(seconds, nanoseconds, ZoneOffset.UTC)));
        } else if (newTimestamp != null) {
            return wrap.newInstance(newTimestamp.invoke(null, seconds, nanoseconds));
        }
        return wrap.newInstance(newInstant.newInstance(seconds, nanoseconds, ZoneId.systemDefault()));
    }

    void write(Object time, Bytes out) throws ReflectiveOperationException {
        if (writable == HiveIntervalDayTimeWritable.class) {
            HiveIntervalDayTime interval = ((HiveIntervalDayTimeWritable) time).getHiveIntervalDayTime();
            out.room(16).putLong(interval.getTotalSeconds()).putLong(interval.getNanos());
        } else if (writable == TimestampWritable.class) {
            LocalDateTime clock = ((TimestampWritable) time).getTimestamp().toLocalDateTime();
            out.room(16).putLong(clock.toEpochSecond(ZoneOffset.UTC)).putLong(clock.getNano());
        } else {
            out.room(16).putLong((Long) whole.invoke(time)).putLong((Integer) nanos.invoke(time));
        }
    }
}
