package combdb;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hive.common.type.HiveChar;
import org.apache.hadoop.hive.common.type.HiveDecimal;
import org.apache.hadoop.hive.common.type.HiveIntervalYearMonth;
import org.apache.hadoop.hive.common.type.HiveVarchar;
import org.apache.hadoop.hive.serde2.io.ByteWritable;
import org.apache.hadoop.hive.serde2.io.DoubleWritable;
import org.apache.hadoop.hive.serde2.io.HiveCharWritable;
import org.apache.hadoop.hive.serde2.io.HiveDecimalWritable;
import org.apache.hadoop.hive.serde2.io.HiveIntervalYearMonthWritable;
import org.apache.hadoop.hive.serde2.io.HiveVarcharWritable;
import org.apache.hadoop.hive.serde2.io.ShortWritable;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.PrimitiveObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.StandardUnionObjectInspector.StandardUnion;
import org.apache.hadoop.hive.serde2.typeinfo.BaseCharTypeInfo;
import org.apache.hadoop.io.BooleanWritable;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.FloatWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;

/** Turns a column, as columns.rs lays it out, into standard writable objects. Each is new, so a function may keep it. */
final class ColumnReader {
    static Object[] read(ObjectInspector type, Request request, int count) throws ReflectiveOperationException {
        byte[] present = request.bytes(count);
        Object[] values = type.getCategory() == ObjectInspector.Category.PRIMITIVE
                ? primitives((PrimitiveObjectInspector) type, request, present)
                : nested(type, request, count);
        for (int row = 0; row < count; row++) {
            if (present[row] == 0) {
                values[row] = null;
            }
        }
        return values;
    }

    private static Object[] nested(ObjectInspector type, Request request, int count) throws ReflectiveOperationException {
        ObjectInspector.Category category = type.getCategory();
        boolean isCollection = category == ObjectInspector.Category.LIST || category == ObjectInspector.Category.MAP;
        int[] lengths = request.integers(isCollection ? count : 0);
        int total = isCollection ? 0 : count;
        for (int length : lengths) {
            total += length;
        }
        byte[] tags = request.bytes(category == ObjectInspector.Category.UNION ? count : 0);
        List<Object[]> parts = new ArrayList<>();
        for (ObjectInspector part : Types.parts(type)) {
            parts.add(read(part, request, total));
        }
        Object[] values = new Object[count];
        for (int row = 0, next = 0; row < count; row++) {
            if (category == ObjectInspector.Category.UNION) {
                values[row] = new StandardUnion(tags[row], parts.get(tags[row])[row]);
            } else if (category == ObjectInspector.Category.MAP) {
                Map<Object, Object> map = new LinkedHashMap<>();
                for (int end = next + lengths[row]; next < end; next++) {
                    map.put(parts.get(0)[next], parts.get(1)[next]);
                }
                values[row] = map;
            } else if (category == ObjectInspector.Category.LIST) {
                List<Object> list = new ArrayList<>(lengths[row]);
                for (int end = next + lengths[row]; next < end; next++) {
                    list.add(parts.get(0)[next]);
                }
                values[row] = list;
            } else {
                List<Object> fields = new ArrayList<>(parts.size());
                for (Object[] part : parts) {
                    fields.add(part[row]);
                }
                values[row] = fields;
            }
        }
        return values;
    }

    private static Object[] primitives(PrimitiveObjectInspector type, Request request, byte[] present)
            throws ReflectiveOperationException {
        Object[] values = new Object[present.length];
        PrimitiveObjectInspector.PrimitiveCategory category = type.getPrimitiveCategory();
        Times times = Times.of(type);
        for (int row = 0; row < values.length; row++) {
            if (present[row] != 0) {
                values[row] = primitive(type, category, times, request);
            }
        }
        return values;
    }

    private static Object primitive(PrimitiveObjectInspector type, PrimitiveObjectInspector.PrimitiveCategory category,
            Times times, Request request) throws ReflectiveOperationException {
        ByteBuffer in = request.body;
        switch (category) {
            case BOOLEAN: return new BooleanWritable(request.flag());
            case BYTE: return new ByteWritable(in.get());
            case SHORT: return new ShortWritable(in.getShort());
            case INT: return new IntWritable(in.getInt());
            case LONG: return new LongWritable(in.getLong());
            case FLOAT: return new FloatWritable(in.getFloat());
            case DOUBLE: return new DoubleWritable(in.getDouble());
            case DECIMAL: return decimal(in.getLong(), in.getLong(), type.scale());
            case STRING: return text(in);
            case VARCHAR: return new HiveVarcharWritable(new HiveVarchar(request.text(), length(type)));
            case CHAR: return new HiveCharWritable(new HiveChar(request.text(), length(type)));
            case BINARY: return new BytesWritable(request.bytes(in.getInt()));
            case DATE: return times.date(in.getInt());
            case INTERVAL_YEAR_MONTH: return new HiveIntervalYearMonthWritable(new HiveIntervalYearMonth(in.getInt()));
            default: return times.time(in.getLong(), (int) in.getLong());
        }
    }

    private static Text text(ByteBuffer in) {
        int length = in.getInt();
        Text text = new Text();
        text.set(in.array(), in.position(), length);
        ((Buffer) in).position(in.position() + length);
        return text;
    }

    private static int length(PrimitiveObjectInspector type) {
        return ((BaseCharTypeInfo) type.getTypeInfo()).getLength();
    }

    private static HiveDecimalWritable decimal(long low, long high, int scale) {
        BigDecimal value = high == low >> 63
                ? BigDecimal.valueOf(low, scale)
                : new BigDecimal(new BigInteger(ByteBuffer.allocate(16).putLong(high).putLong(low).array()), scale);
        return new HiveDecimalWritable(HiveDecimal.create(value));
    }
}
