package combdb;

import java.lang.reflect.Constructor;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.hadoop.hive.ql.exec.MapredContext;
import org.apache.hadoop.hive.ql.exec.UDAF;
import org.apache.hadoop.hive.ql.exec.UDF;
import org.apache.hadoop.hive.ql.udf.UDFType;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDAFResolver;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDF;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDTF;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspectorUtils;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfoUtils;
import org.apache.hadoop.mapred.JobConf;

/** A function's class, the settings, and the arguments of one call. */
final class Function {
    /** In the order of `Kind` in class.rs. */
    private enum Kind { SCALAR, AGGREGATE, TABLE }

    final String name;
    final Class<?> implementation;
    final ObjectInspector[] arguments;
    private final boolean[] isConstant;
    private final Object[] constants;
    private final Map<String, String> settings = new LinkedHashMap<>();

    Function(Request request, ClassLoader jars) throws ReflectiveOperationException {
        name = request.text();
        implementation = Class.forName(request.text(), true, jars);
        for (int left = request.body.getInt(); left > 0; left--) {
            settings.put(request.text(), request.text());
        }
        arguments = new ObjectInspector[request.body.getInt()];
        isConstant = new boolean[arguments.length];
        constants = new Object[arguments.length];
        for (int index = 0; index < arguments.length; index++) {
            arguments[index] = TypeInfoUtils.getStandardWritableObjectInspectorFromTypeInfo(Types.read(request));
            isConstant[index] = request.flag();
            if (isConstant[index]) {
                constants[index] = ColumnReader.read(arguments[index], request, 1)[0];
                if (arguments[index].getCategory() != ObjectInspector.Category.UNION) {
                    arguments[index] = ObjectInspectorUtils.getConstantObjectInspector(arguments[index], constants[index]);
                }
            }
        }
    }

    private static Kind kindOf(Class<?> implementation) {
        if (GenericUDF.class.isAssignableFrom(implementation) || UDF.class.isAssignableFrom(implementation)) {
            return Kind.SCALAR;
        } else if (GenericUDAFResolver.class.isAssignableFrom(implementation) || UDAF.class.isAssignableFrom(implementation)) {
            return Kind.AGGREGATE;
        } else if (GenericUDTF.class.isAssignableFrom(implementation)) {
            return Kind.TABLE;
        }
        throw new IllegalArgumentException("the class is no UDF, GenericUDF, GenericUDTF, UDAF or GenericUDAFResolver");
    }

    private static boolean isStateful(Class<?> implementation) {
        UDFType type = implementation.getAnnotation(UDFType.class);
        return type != null && type.stateful();
    }

    static void describe(Class<?> implementation, Bytes answer) {
        UDFType type = implementation.getAnnotation(UDFType.class);
        answer.room(1).put((byte) kindOf(implementation).ordinal());
        answer.putFlag(type == null || type.deterministic() && !type.stateful());
        answer.putFlag(isStateful(implementation));
    }

    /** Answers with the type of the result. */
    Bridge.Call bind(Request request, Bytes answer) throws Exception {
        switch (kindOf(implementation)) {
            case SCALAR: return new ScalarCall(this, isStateful(implementation), answer);
            case AGGREGATE: return new AggregateCall(this, request, answer);
            default: return new TableCall(this, answer);
        }
    }

    Object newInstance() throws ReflectiveOperationException {
        Constructor<?> constructor = implementation.getDeclaredConstructor();
        constructor.setAccessible(true);
        return constructor.newInstance();
    }

    /** Hadoop's configuration is slow to load, so only an instance with a configure() of its own gets one. */
    void configure(Object instance, Class<?> base, Consumer<MapredContext> configure) throws NoSuchMethodException {
        if (instance.getClass().getMethod("configure", MapredContext.class).getDeclaringClass() != base) {
            JobConf job = new JobConf();
            settings.forEach(job::set);
            configure.accept(MapredContext.init(true, job));
        }
    }

    /** The arguments' values in a batch. A constant has no column. */
    Object[][] readColumns(Request request, int rows) throws ReflectiveOperationException {
        Object[][] columns = new Object[arguments.length][];
        for (int index = 0; index < columns.length; index++) {
            columns[index] = isConstant[index] ? null : ColumnReader.read(arguments[index], request, rows);
        }
        return columns;
    }

    Object[] row(Object[][] columns, int row) {
        Object[] values = new Object[columns.length];
        for (int index = 0; index < values.length; index++) {
            values[index] = isConstant[index] ? constants[index] : columns[index][row];
        }
        return values;
    }
}
