package combdb;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Collections;
import java.util.Deque;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.apache.hadoop.hive.ql.exec.UDAF;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDAFBridge;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDAFEvaluator;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDAFEvaluator.AggregationBuffer;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDAFEvaluator.Mode;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDAFResolver;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDAFResolver2;
import org.apache.hadoop.hive.ql.udf.generic.SimpleGenericUDAFParameterInfo;
import org.apache.hadoop.hive.serde2.ByteStream;
import org.apache.hadoop.hive.serde2.lazy.ByteArrayRef;
import org.apache.hadoop.hive.serde2.lazybinary.LazyBinaryFactory;
import org.apache.hadoop.hive.serde2.lazybinary.LazyBinarySerDe;
import org.apache.hadoop.hive.serde2.lazybinary.LazyBinaryStruct;
import org.apache.hadoop.hive.serde2.lazybinary.LazyBinaryUtils;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspectorFactory;
import org.apache.hadoop.hive.serde2.objectinspector.StructObjectInspector;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfoUtils;

/**
 * A UDAF or a GenericUDAFResolver. A request holds whole groups, and nothing of them stays here. Partial results are
 * serialized as in Hive's shuffle, so merge() gets the kind of objects that it gets there.
 */
final class AggregateCall implements Bridge.Call {
    /** In the order of `Mode` in call.rs. */
    private static final Mode[] MODES = {Mode.PARTIAL1, Mode.PARTIAL2, Mode.FINAL, Mode.COMPLETE};

    private final class Instance {
        final GenericUDAFEvaluator evaluator;
        final ObjectInspector result;

        Instance(Mode mode) throws Exception {
            Object made = function.newInstance();
            GenericUDAFResolver resolver =
                    made instanceof UDAF ? new GenericUDAFBridge((UDAF) made) : (GenericUDAFResolver) made;
            SimpleGenericUDAFParameterInfo call =
                    new SimpleGenericUDAFParameterInfo(function.arguments.clone(), isWindowed, isDistinct, hasStar);
            evaluator = resolver instanceof GenericUDAFResolver2
                    ? ((GenericUDAFResolver2) resolver).getEvaluator(call)
                    : resolver.getEvaluator(call.getParameters());
            function.configure(evaluator, GenericUDAFEvaluator.class, evaluator::configure);
            ObjectInspector[] inputs = readsRows(mode) ? function.arguments : Types.parts(saved).toArray(new ObjectInspector[1]);
            result = evaluator.init(mode, inputs.clone());
        }
    }

    private final Function function;
    private final boolean isWindowed;
    private final boolean isDistinct;
    private final boolean hasStar;
    private final Map<Mode, Deque<Instance>> idle = new EnumMap<>(Mode.class);
    /** Of a serialized struct whose one field is a partial result. */
    private ObjectInspector saved;

    AggregateCall(Function function, Request request, Bytes answer) throws Exception {
        this.function = function;
        isWindowed = request.flag();
        isDistinct = request.flag();
        hasStar = request.flag();
        for (Mode mode : MODES) {
            idle.put(mode, new ConcurrentLinkedDeque<>());
        }
        if (!isWindowed) {
            StructObjectInspector partial = wrapped(start(Mode.PARTIAL1).result);
            saved = LazyBinaryUtils.getLazyBinaryObjectInspectorFromTypeInfo(
                    TypeInfoUtils.getTypeInfoFromObjectInspector(partial));
        }
        Types.write(start(isWindowed ? Mode.COMPLETE : Mode.FINAL).result, answer);
    }

    private Instance start(Mode mode) throws Exception {
        idle.get(mode).push(new Instance(mode));
        return idle.get(mode).peek();
    }

    private static boolean readsRows(Mode mode) {
        return mode == Mode.PARTIAL1 || mode == Mode.COMPLETE;
    }

    private static StructObjectInspector wrapped(ObjectInspector partial) {
        return ObjectInspectorFactory.getStandardStructObjectInspector(
                Collections.singletonList("partial"), Collections.singletonList(partial));
    }

    @Override
    public void run(Request request, Bytes answer) throws Exception {
        Mode mode = MODES[request.body.get()];
        Instance instance = idle.get(mode).poll();
        instance = instance == null ? new Instance(mode) : instance;
        GenericUDAFEvaluator evaluator = instance.evaluator;
        // Each group's rows, or the bytes of its partial results.
        int[] sizes = request.integers(request.body.getInt());
        Object[][] columns = readsRows(mode) ? function.readColumns(request, request.body.getInt()) : null;
        ColumnWriter results = mode == Mode.FINAL || mode == Mode.COMPLETE ? new ColumnWriter(instance.result) : null;
        StructObjectInspector partial = results == null ? wrapped(instance.result) : null;
        ByteStream.Output serialized = new ByteStream.Output();
        int row = 0;
        for (int size : sizes) {
            AggregationBuffer buffer = evaluator.getNewAggregationBuffer();
            if (columns == null) {
                // As Hive's reducers do. Some functions set their buffers up only here.
                evaluator.reset(buffer);
                merge(evaluator, buffer, request.bytes(size));
            } else {
                for (int end = row + size; row < end; row++) {
                    evaluator.aggregate(buffer, function.row(columns, row));
                }
            }
            Object value = evaluator.evaluate(buffer);
            if (results != null) {
                results.add(value);
            } else {
                serialized.reset();
                LazyBinarySerDe.serialize(serialized, new Object[] {value}, partial, true, new LazyBinarySerDe.BooleanRef(true));
                answer.putInt(serialized.getLength());
                answer.put(serialized.getData(), serialized.getLength());
            }
        }
        if (results != null) {
            results.moveTo(answer);
        }
        idle.get(mode).push(instance);
    }

    private void merge(GenericUDAFEvaluator evaluator, AggregationBuffer buffer, byte[] partials) throws Exception {
        ByteArrayRef bytes = new ByteArrayRef();
        bytes.setData(partials);
        ByteBuffer lengths = ByteBuffer.wrap(partials).order(ByteOrder.LITTLE_ENDIAN);
        for (int start = 0; start < partials.length; start += 4 + lengths.getInt(start)) {
            LazyBinaryStruct partial = (LazyBinaryStruct) LazyBinaryFactory.createLazyBinaryObject(saved);
            partial.init(bytes, start + 4, lengths.getInt(start));
            evaluator.aggregate(buffer, new Object[] {partial.getField(0)});
        }
    }

    @Override
    public void release() throws Exception {
        for (Deque<Instance> instances : idle.values()) {
            for (Instance instance : instances) {
                instance.evaluator.close();
            }
        }
    }
}
