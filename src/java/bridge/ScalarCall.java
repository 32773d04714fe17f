package combdb;

import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDF;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDFBridge;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspector;

/** A UDF or a GenericUDF. Batches that run at the same time each have an instance, unless it is stateful. */
final class ScalarCall implements Bridge.Call {
    private final class Instance {
        final GenericUDF udf;
        final ObjectInspector result;

        Instance() throws Exception {
            udf = GenericUDF.class.isAssignableFrom(function.implementation)
                    ? (GenericUDF) function.newInstance()
                    : new GenericUDFBridge(function.name, false, function.implementation.getName());
            function.configure(udf, GenericUDF.class, udf::configure);
            result = udf.initialize(function.arguments.clone());
        }
    }

    private final Function function;
    private final boolean isStateful;
    private final Deque<Instance> idle = new ConcurrentLinkedDeque<>();

    ScalarCall(Function function, boolean isStateful, Bytes answer) throws Exception {
        this.function = function;
        this.isStateful = isStateful;
        idle.push(new Instance());
        Types.write(idle.peek().result, answer);
    }

    @Override
    public void run(Request request, Bytes answer) throws Exception {
        synchronized (isStateful ? this : request) {
            Instance instance = idle.poll();
            instance = instance == null ? new Instance() : instance;
            int rows = request.body.getInt();
            Object[][] columns = function.readColumns(request, rows);
            ColumnWriter results = new ColumnWriter(instance.result);
            for (int row = 0; row < rows; row++) {
                Object[] values = function.row(columns, row);
                GenericUDF.DeferredObject[] arguments = new GenericUDF.DeferredObject[values.length];
                for (int index = 0; index < values.length; index++) {
                    arguments[index] = new GenericUDF.DeferredJavaObject(values[index]);
                }
                results.add(instance.udf.evaluate(arguments));
            }
            results.moveTo(answer);
            idle.push(instance);
        }
    }

    @Override
    public void release() throws Exception {
        for (Instance instance : idle) {
            instance.udf.close();
        }
    }
}
