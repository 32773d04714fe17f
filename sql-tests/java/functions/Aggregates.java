package example;

import java.util.*;
import org.apache.hadoop.hive.ql.exec.UDAF;
import org.apache.hadoop.hive.ql.exec.UDAFEvaluator;
import org.apache.hadoop.hive.ql.udf.generic.*;
import org.apache.hadoop.hive.serde2.objectinspector.*;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.*;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfo;

public class Aggregates {
    /** Joins its values in the order in which they come. */
    public static class Trail extends UDAF {
        public static class Evaluator implements UDAFEvaluator {
            private StringBuilder trail = new StringBuilder();

            public void init() { trail = new StringBuilder(); }

            public boolean iterate(Integer value) { return merge(value + ";"); }

            public String terminatePartial() { return trail.toString(); }

            public boolean merge(String more) {
                trail.append(more == null ? "" : more);
                return true;
            }

            public String terminate() { return trail.toString(); }
        }
    }

    /** Of the old kind, with a partial result of its own class. It also counts NULLs. */
    public static class Summary extends UDAF {
        public static class Totals {
            long rows;
            long nulls;
            double sum;
        }

        public static class Evaluator implements UDAFEvaluator {
            private Totals totals = new Totals();

            public void init() { totals = new Totals(); }

            public boolean iterate(Double value) {
                totals.rows++;
                totals.nulls += value == null ? 1 : 0;
                totals.sum += value == null ? 0 : value;
                return true;
            }

            public Totals terminatePartial() { return totals; }

            public boolean merge(Totals other) {
                if (other != null) {
                    totals.rows += other.rows;
                    totals.nulls += other.nulls;
                    totals.sum += other.sum;
                }
                return true;
            }

            public String terminate() { return totals.rows + " rows, " + totals.nulls + " nulls, " + (long) totals.sum; }
        }
    }

    /** The n least values, as text. Its second argument must be constant. */
    public static class Least extends AbstractGenericUDAFResolver {
        @Override
        public GenericUDAFEvaluator getEvaluator(TypeInfo[] types) { return new Evaluator(); }

        static class Kept extends GenericUDAFEvaluator.AbstractAggregationBuffer {
            int most;
            final TreeSet<String> values = new TreeSet<>();

            void add(String value) {
                values.add(value);
                if (values.size() > most) {
                    values.pollLast();
                }
            }
        }

        public static class Evaluator extends GenericUDAFEvaluator {
            private transient ObjectInspector input;
            private transient int most;

            @Override
            public ObjectInspector init(Mode mode, ObjectInspector[] types) throws org.apache.hadoop.hive.ql.metadata.HiveException {
                super.init(mode, types);
                input = types[0];
                if (types.length > 1) {
                    most = Integer.parseInt(((ConstantObjectInspector) types[1]).getWritableConstantValue().toString());
                }
                return ObjectInspectorFactory.getStandardListObjectInspector(PrimitiveObjectInspectorFactory.javaStringObjectInspector);
            }

            public AggregationBuffer getNewAggregationBuffer() { return new Kept(); }

            public void reset(AggregationBuffer buffer) { ((Kept) buffer).values.clear(); }

            public void iterate(AggregationBuffer buffer, Object[] row) {
                ((Kept) buffer).most = most;
                if (row[0] != null) {
                    ((Kept) buffer).add(PrimitiveObjectInspectorUtils.getString(row[0], (PrimitiveObjectInspector) input));
                }
            }

            /** n comes first. */
            public Object terminatePartial(AggregationBuffer buffer) {
                List<String> partial = terminate(buffer);
                partial.add(0, Integer.toString(((Kept) buffer).most));
                return partial;
            }

            public void merge(AggregationBuffer buffer, Object partial) {
                Kept kept = (Kept) buffer;
                List<?> values = partial == null ? new ArrayList<>() : (List<?>) ObjectInspectorUtils.copyToStandardJavaObject(partial, input);
                for (int index = 1; index < values.size(); index++) {
                    kept.most = Integer.parseInt((String) values.get(0));
                    kept.add((String) values.get(index));
                }
            }

            public List<String> terminate(AggregationBuffer buffer) { return new ArrayList<>(((Kept) buffer).values); }
        }
    }
}
