package example;

import java.util.Arrays;
import org.apache.hadoop.hive.ql.metadata.HiveException;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDTF;
import org.apache.hadoop.hive.serde2.objectinspector.*;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.*;

public class Tables {
    /** n rows for n, and at the end one with the number of its calls. */
    public static class Count extends GenericUDTF {
        private transient PrimitiveObjectInspector type;
        private final Object[] row = new Object[2];
        private int calls;

        @Override
        public StructObjectInspector initialize(ObjectInspector[] arguments) {
            type = (PrimitiveObjectInspector) arguments[0];
            return ObjectInspectorFactory.getStandardStructObjectInspector(Arrays.asList("n", "Label"), Arrays.asList(
                    PrimitiveObjectInspectorFactory.javaIntObjectInspector,
                    PrimitiveObjectInspectorFactory.javaStringObjectInspector));
        }

        void emit(int number, String label) throws HiveException {
            row[0] = number;
            row[1] = label;
            forward(row);
        }

        @Override
        public void process(Object[] arguments) throws HiveException {
            calls++;
            int count = arguments[0] == null ? 0 : PrimitiveObjectInspectorUtils.getInt(arguments[0], type);
            for (int number = 0; number < count; number++) {
                emit(number, number % 2 == 0 ? "even" : null);
            }
        }

        @Override
        public void close() throws HiveException {
            emit(calls, "calls");
        }
    }

    public static class Range extends Count {
        @Override
        public void close() {}
    }
}
