package combdb;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.hadoop.hive.ql.metadata.HiveException;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDTF;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspectorFactory;
import org.apache.hadoop.hive.serde2.objectinspector.StructObjectInspector;

/**
 * A GenericUDTF. An answer holds rows, each with the number of the input row that made it. After a full answer the
 * function waits until combdb asks for more, so one input row may make any number.
 */
final class TableCall implements Bridge.Call {
    private static final int MOST_ROWS = 8192;
    private static final int MOST_BYTES = 4 << 20;
    private static final int RELEASED = -1;

    private final Function function;
    private final GenericUDTF udtf;
    private final ColumnWriter rows;
    private final Bytes sources = new Bytes();
    /** The numbers of the requests for more. */
    private final BlockingQueue<Integer> resumed = new LinkedBlockingQueue<>();
    private Request request;
    private int source;
    private boolean hasForwarded;

    TableCall(Function function, Bytes answer) throws Exception {
        this.function = function;
        udtf = (GenericUDTF) function.newInstance();
        function.configure(udtf, GenericUDTF.class, udtf::configure);
        udtf.setCollector(this::collect);
        List<String> names = new ArrayList<>();
        while (names.size() < function.arguments.length) {
            names.add("_col" + names.size());
        }
        StructObjectInspector result = udtf.initialize(
                ObjectInspectorFactory.getStandardStructObjectInspector(names, Arrays.asList(function.arguments)));
        rows = new ColumnWriter(result);
        Types.write(result, answer);
    }

    @Override
    public synchronized void run(Request request, Bytes answer) throws Exception {
        this.request = request;
        source = 0;
        if (request.flag()) {
            udtf.close();
        } else {
            boolean isOuter = request.flag();
            int count = request.body.getInt();
            Object[][] columns = function.readColumns(request, count);
            for (; source < count; source++) {
                hasForwarded = false;
                udtf.process(function.row(columns, source));
                if (isOuter && !hasForwarded) {
                    collect(null);
                }
            }
        }
        moveRowsTo(answer, false);
    }

    private void collect(Object row) throws HiveException {
        try {
            hasForwarded = true;
            rows.add(row);
            sources.putInt(source);
            if (sources.size() / 4 >= MOST_ROWS || rows.size() >= MOST_BYTES) {
                Bytes answer = Bridge.newAnswer();
                moveRowsTo(answer, true);
                Bridge.answer(request, answer);
                request.id = resumed.take();
            }
        } catch (Exception cause) {
            // Not an exception, which a function might catch and go on from with half a row written.
            throw new Error(cause);
        }
        if (request.id == RELEASED) {
            throw new Error("no more rows are wanted");
        }
    }

    private void moveRowsTo(Bytes answer, boolean hasMore) {
        answer.putFlag(hasMore);
        answer.putInt(sources.size() / 4);
        sources.moveTo(answer);
        rows.moveTo(answer);
    }

    void resume(int id) {
        resumed.add(id);
    }

    @Override
    public void release() {
        resume(RELEASED);
    }
}
