package combdb;

import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hive.serde2.objectinspector.ListObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.MapObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.StructField;
import org.apache.hadoop.hive.serde2.objectinspector.StructObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.UnionObjectInspector;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfo;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfoFactory;

/** A type travels as its name, the number of its parts, and each part's field name and type. */
final class Types {
    static TypeInfo read(Request request) {
        String name = request.text();
        List<String> names = new ArrayList<>();
        List<TypeInfo> parts = new ArrayList<>();
        for (int left = request.body.getInt(); left > 0; left--) {
            names.add(request.text());
            parts.add(read(request));
        }
        switch (name) {
            case "array": return TypeInfoFactory.getListTypeInfo(parts.get(0));
            case "map": return TypeInfoFactory.getMapTypeInfo(parts.get(0), parts.get(1));
            case "struct": return TypeInfoFactory.getStructTypeInfo(names, parts);
            case "uniontype": return TypeInfoFactory.getUnionTypeInfo(parts);
            default: return TypeInfoFactory.getPrimitiveTypeInfo(name);
        }
    }

    static void write(ObjectInspector type, Bytes out) {
        List<ObjectInspector> parts = parts(type);
        boolean isStruct = type.getCategory() == ObjectInspector.Category.STRUCT;
        out.putText(type.getTypeName().split("<", 2)[0]);
        out.putInt(parts.size());
        for (int index = 0; index < parts.size(); index++) {
            out.putText(isStruct ? ((StructObjectInspector) type).getAllStructFieldRefs().get(index).getFieldName() : "");
            write(parts.get(index), out);
        }
    }

    static List<ObjectInspector> parts(ObjectInspector type) {
        List<ObjectInspector> parts = new ArrayList<>();
        switch (type.getCategory()) {
            case LIST:
                parts.add(((ListObjectInspector) type).getListElementObjectInspector());
                break;
            case MAP:
                parts.add(((MapObjectInspector) type).getMapKeyObjectInspector());
                parts.add(((MapObjectInspector) type).getMapValueObjectInspector());
                break;
            case STRUCT:
                for (StructField field : ((StructObjectInspector) type).getAllStructFieldRefs()) {
                    parts.add(field.getFieldObjectInspector());
                }
                break;
            case UNION:
                parts.addAll(((UnionObjectInspector) type).getObjectInspectors());
                break;
            default:
        }
        return parts;
    }
}
