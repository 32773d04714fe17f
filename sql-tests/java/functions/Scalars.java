package example;

import java.nio.file.Files;
import java.nio.file.Paths;
import java.sql.Date;
import java.sql.Timestamp;
import java.util.*;
import org.apache.hadoop.hive.common.type.HiveDecimal;
import org.apache.hadoop.hive.ql.exec.*;
import org.apache.hadoop.hive.ql.metadata.HiveException;
import org.apache.hadoop.hive.ql.udf.UDFType;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDF;
import org.apache.hadoop.hive.serde2.objectinspector.*;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.PrimitiveObjectInspectorFactory;
import org.apache.hadoop.io.Text;

public class Scalars {
    public static class Shout extends UDF {
        private final Text result = new Text();

        public Text evaluate(Text text) {
            if (text == null) {
                return null;
            }
            result.set(text.toString().toUpperCase(Locale.ROOT) + "!");
            return result;
        }
    }

    public static class Overloaded extends UDF {
        public String evaluate(Integer value) { return "int " + value; }
        public String evaluate(Long value) { return "long " + value; }
        public String evaluate(Double value) { return "double " + value; }
        public String evaluate(String value) { return "string " + value; }
        public String evaluate(Date value) { return "date " + value; }
        public String evaluate(Timestamp value) { return "timestamp " + value; }
        public String evaluate(HiveDecimal value) { return "decimal " + value; }
        public String evaluate(String first, Double... rest) { return first + Arrays.toString(rest); }
    }

    public static class Lengths extends UDF {
        public Map<String, Integer> evaluate(List<String> words) {
            Map<String, Integer> lengths = new TreeMap<>();
            for (String word : words == null ? new ArrayList<String>() : words) {
                lengths.put(String.valueOf(word), word == null ? null : word.length());
            }
            return lengths;
        }
    }

    public static class Later extends UDF {
        public Timestamp evaluate(Timestamp time) { return time == null ? null : new Timestamp(time.getTime() + 1500); }
        public Date evaluate(Date day) { return day == null ? null : Date.valueOf(day.toLocalDate().plusDays(1)); }
        public HiveDecimal evaluate(HiveDecimal value) { return value == null ? null : value.add(HiveDecimal.ONE); }
    }

    /** Throws on NULL, as many real functions do. */
    public static class Careless extends UDF {
        public int evaluate(String text) { return text.length(); }
    }

    @UDFType(deterministic = false, stateful = true)
    public static class Counter extends UDF {
        private long count;

        public long evaluate() { return ++count; }
    }

    @UDFType(deterministic = false)
    public static class Draw extends UDF {
        public String evaluate(String prefix) { return prefix + UUID.randomUUID(); }
    }

    /** Keeps state without saying so, as the ranking functions from before windows do. */
    public static class Rank extends UDF {
        private String last;
        private int rank;

        public int evaluate(String key) {
            rank = Objects.equals(key, last) ? rank + 1 : 1;
            last = key;
            return rank;
        }
    }

    /** Hive moves a condition on a deterministic function below the sort. */
    @UDFType(deterministic = false)
    public static class Place extends Rank {}

    public static class Read extends UDF {
        public String evaluate(String path) throws Exception { return Files.readAllLines(Paths.get(path)).get(0); }
    }

    public static class Act extends UDF {
        public String evaluate(String action, String path) throws Exception {
            switch (action) {
                case "print":
                    System.out.println("noise");
                    new java.io.FileOutputStream(java.io.FileDescriptor.out).write(new byte[200000]);
                    return "printed " + System.in.read();
                case "throw": throw new IllegalStateException("no good");
                case "exit": System.err.println("farewell"); System.exit(3); return null;
                case "hoard": for (List<long[]> kept = new ArrayList<>();; kept.add(new long[1 << 20])) {}
                case "spin": Files.write(Paths.get(path), process().getBytes()); for (;;) {}
                default: return process();
            }
        }

        private static String process() {
            return java.lang.management.ManagementFactory.getRuntimeMXBean().getName().split("@")[0];
        }
    }

    abstract static class Generic extends GenericUDF {
        @Override
        public String getDisplayString(String[] children) { return getClass().getSimpleName() + Arrays.toString(children); }
    }

    public static class Same extends Generic {
        @Override
        public ObjectInspector initialize(ObjectInspector[] arguments) throws UDFArgumentException {
            if (arguments.length != 1) {
                throw new UDFArgumentLengthException("it takes one argument");
            }
            return arguments[0];
        }

        @Override
        public Object evaluate(DeferredObject[] arguments) throws HiveException { return arguments[0].get(); }
    }

    /** Copies into plain Java objects, and says what it sees. */
    public static class Inspect extends Generic {
        private transient ObjectInspector[] types;

        @Override
        public ObjectInspector initialize(ObjectInspector[] arguments) {
            types = arguments;
            return PrimitiveObjectInspectorFactory.javaStringObjectInspector;
        }

        @Override
        public Object evaluate(DeferredObject[] arguments) throws HiveException {
            List<String> seen = new ArrayList<>();
            for (int index = 0; index < types.length; index++) {
                ObjectInspector type = types[index];
                seen.add(type.getTypeName() + (type instanceof ConstantObjectInspector
                        ? " always " + ((ConstantObjectInspector) type).getWritableConstantValue()
                        : " " + ObjectInspectorUtils.copyToStandardJavaObject(arguments[index].get(), type)));
            }
            return String.join("; ", seen);
        }
    }

    @UDFType(deterministic = false)
    public static class Setting extends Generic {
        private transient String value;

        @Override
        public void configure(MapredContext context) { value = context.getJobConf().get("example.greeting"); }

        @Override
        public ObjectInspector initialize(ObjectInspector[] arguments) {
            return PrimitiveObjectInspectorFactory.javaStringObjectInspector;
        }

        @Override
        public Object evaluate(DeferredObject[] arguments) { return value; }
    }
}
