package combdb;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** A message from combdb. */
final class Request {
    /** The number that the answer must carry. */
    int id;
    final Bridge.Order order;
    final int call;
    final ByteBuffer body;

    Request(byte[] message) {
        body = ByteBuffer.wrap(message).order(ByteOrder.LITTLE_ENDIAN);
        id = body.getInt();
        order = Bridge.Order.values()[body.get()];
        call = body.getInt();
    }

    boolean flag() {
        return body.get() != 0;
    }

    byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        body.get(bytes);
        return bytes;
    }

    String text() {
        return new String(bytes(body.getInt()), StandardCharsets.UTF_8);
    }

    int[] integers(int count) {
        int[] integers = new int[count];
        for (int index = 0; index < count; index++) {
            integers[index] = body.getInt();
        }
        return integers;
    }
}
