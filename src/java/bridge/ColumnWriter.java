package combdb;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.hive.common.type.HiveChar;
import org.apache.hadoop.hive.common.type.HiveDecimal;
import org.apache.hadoop.hive.common.type.HiveIntervalYearMonth;
import org.apache.hadoop.hive.common.type.HiveVarchar;
import org.apache.hadoop.hive.serde2.objectinspector.ListObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.MapObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.PrimitiveObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.StructField;
import org.apache.hadoop.hive.serde2.objectinspector.StructObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.UnionObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.BooleanObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.ByteObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.DoubleObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.FloatObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.IntObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.LongObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.ShortObjectInspector;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.Text;

/** Collects values into a column, as columns.rs reads it. Each is copied at once, since functions reuse their results. */
final class ColumnWriter {
    private final ObjectInspector type;
    private final ColumnWriter[] parts;
    private final Times times;
    private final Bytes present = new Bytes();
    /** Primitive values, the lengths of collections, or the tags of unions. */
    private final Bytes values = new Bytes();

    ColumnWriter(ObjectInspector type) throws ReflectiveOperationException {
        this.type = type;
        List<ObjectInspector> types = Types.parts(type);
        parts = new ColumnWriter[types.size()];
        for (int index = 0; index < parts.length; index++) {
            parts[index] = new ColumnWriter(types.get(index));
        }
        times = type instanceof PrimitiveObjectInspector ? Times.of((PrimitiveObjectInspector) type) : null;
    }

    void add(Object value) throws ReflectiveOperationException {
        switch (type.getCategory()) {
            case PRIMITIVE:
                present.putFlag(value != null && addPrimitive((PrimitiveObjectInspector) type, value));
                return;
            case LIST:
                ListObjectInspector list = (ListObjectInspector) type;
                int length = value == null ? -1 : list.getListLength(value);
                present.putFlag(length >= 0);
                values.putInt(Math.max(length, 0));
                for (int index = 0; index < length; index++) {
                    parts[0].add(list.getListElement(value, index));
                }
                return;
            case MAP:
                Map<?, ?> map = value == null ? null : ((MapObjectInspector) type).getMap(value);
                present.putFlag(map != null);
                values.putInt(map == null ? 0 : map.size());
                if (map != null) {
                    for (Map.Entry<?, ?> entry : map.entrySet()) {
                        parts[0].add(entry.getKey());
                        parts[1].add(entry.getValue());
                    }
                }
                return;
            case STRUCT:
                StructObjectInspector struct = (StructObjectInspector) type;
                List<? extends StructField> fields = struct.getAllStructFieldRefs();
                present.putFlag(value != null);
                for (int index = 0; index < parts.length; index++) {
                    parts[index].add(value == null ? null : struct.getStructFieldData(value, fields.get(index)));
                }
                return;
            default:
                UnionObjectInspector union = (UnionObjectInspector) type;
                byte tag = value == null ? 0 : union.getTag(value);
                present.putFlag(value != null);
                values.room(1).put(tag);
                for (int index = 0; index < parts.length; index++) {
                    parts[index].add(value != null && index == tag ? union.getField(value) : null);
                }
        }
    }

    /** False if the value is NULL after all. */
    private boolean addPrimitive(PrimitiveObjectInspector type, Object value) throws ReflectiveOperationException {
        switch (type.getPrimitiveCategory()) {
            case VOID: return false;
            case BOOLEAN: values.putFlag(((BooleanObjectInspector) type).get(value)); return true;
            case BYTE: values.room(1).put(((ByteObjectInspector) type).get(value)); return true;
            case SHORT: values.room(2).putShort(((ShortObjectInspector) type).get(value)); return true;
            case INT: values.putInt(((IntObjectInspector) type).get(value)); return true;
            case LONG: values.room(8).putLong(((LongObjectInspector) type).get(value)); return true;
            case FLOAT: values.room(4).putFloat(((FloatObjectInspector) type).get(value)); return true;
            case DOUBLE: values.room(8).putDouble(((DoubleObjectInspector) type).get(value)); return true;
            case DECIMAL: return addDecimal((HiveDecimal) type.getPrimitiveJavaObject(value), type.precision(), type.scale());
            case VARCHAR: values.putText(((HiveVarchar) type.getPrimitiveJavaObject(value)).getValue()); return true;
            case CHAR: values.putText(((HiveChar) type.getPrimitiveJavaObject(value)).getStrippedValue()); return true;
            case STRING:
                if (value instanceof String) {
                    values.putText((String) value);
                } else {
                    Text text = (Text) type.getPrimitiveWritableObject(value);
                    addBytes(text.getBytes(), text.getLength());
                }
                return true;
            case BINARY:
                BytesWritable bytes = (BytesWritable) type.getPrimitiveWritableObject(value);
                addBytes(bytes.getBytes(), bytes.getLength());
                return true;
            case DATE: values.putInt(times.days(type.getPrimitiveWritableObject(value))); return true;
            case INTERVAL_YEAR_MONTH:
                values.putInt(((HiveIntervalYearMonth) type.getPrimitiveJavaObject(value)).getTotalMonths());
                return true;
            default: times.write(type.getPrimitiveWritableObject(value), values); return true;
        }
    }

    private void addBytes(byte[] bytes, int length) {
        values.putInt(length);
        values.put(bytes, length);
    }

    private boolean addDecimal(HiveDecimal decimal, int precision, int scale) {
        BigDecimal rounded = decimal == null ? null : decimal.bigDecimalValue().setScale(scale, RoundingMode.HALF_UP);
        if (rounded == null || rounded.precision() > precision) {
            return false;
        }
        BigInteger digits = rounded.unscaledValue();
        values.room(16).putLong(digits.longValue()).putLong(digits.shiftRight(64).longValue());
        return true;
    }

    int size() {
        int size = present.size() + values.size();
        for (ColumnWriter part : parts) {
            size += part.size();
        }
        return size;
    }

    void moveTo(Bytes out) {
        present.moveTo(out);
        values.moveTo(out);
        for (ColumnWriter part : parts) {
            part.moveTo(out);
        }
    }
}
