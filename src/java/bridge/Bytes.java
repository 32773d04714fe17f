package combdb;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;

/** A little-endian buffer that grows. */
final class Bytes {
    private ByteBuffer buffer = allocate(256);

    private static ByteBuffer allocate(int capacity) {
        return ByteBuffer.allocate(capacity).order(ByteOrder.LITTLE_ENDIAN);
    }

    /** The buffer, with room for so many more bytes. */
    ByteBuffer room(int bytes) {
        if (buffer.remaining() < bytes) {
            buffer = allocate(Math.addExact(Math.multiplyExact(size(), 2), bytes)).put(buffer.array(), 0, size());
        }
        return buffer;
    }

    int size() {
        return buffer.position();
    }

    void putFlag(boolean value) {
        room(1).put((byte) (value ? 1 : 0));
    }

    void putInt(int value) {
        room(4).putInt(value);
    }

    void put(byte[] bytes, int length) {
        room(length).put(bytes, 0, length);
    }

    void putText(String text) {
        byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
        putInt(bytes.length);
        put(bytes, bytes.length);
    }

    void moveTo(Bytes other) {
        other.put(buffer.array(), size());
        buffer = allocate(256);
    }
}
