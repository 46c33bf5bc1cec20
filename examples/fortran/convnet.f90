! Reads the plain weights of a periodic, one-dimensional ConvNet, and evaluates it in physical units.
! docs/export.md describes the file. Fortran sees the axes of each array in reverse order.
module convnet
  use, intrinsic :: iso_fortran_env, only: dp => real64, error_unit
  use netcdf
  implicit none
  private
  public :: dp, open_network, term, number, text, length, array, require

  type layer
    real(dp), allocatable :: weight(:, :, :), bias(:)  ! (cell of the kernel, channel read, channel given)
  end type

  integer :: file
  type(layer), allocatable :: layers(:)
  real(dp), allocatable :: input_shift(:), input_scale(:), output_shift(:), output_scale(:)
  character(:), allocatable :: activation
  logical :: square, difference

contains

  ! Stops unless the network reproduces the test that the file carries.
  subroutine open_network(path)
    character(*), intent(in) :: path
    real(dp), allocatable :: errors(:, :)
    integer :: n

    call check(nf90_open(path, nf90_nowrite, file), path)
    call require(nint(number('format')) == 1, 'this program reads format 1')
    call require(text('layout') == 'convnet', 'the network is not a plain ConvNet; export it as .pt or .onnx')
    call require(text('padding') == 'periodic', 'the network lies between walls')
    call require(nf90_inq_dimid(file, 'y', n) /= nf90_noerr, 'the grid has more than one axis')
    activation = text('activation')
    square = number('square') > 0
    difference = number('difference') > 0
    input_shift = array('input_shift')
    input_scale = array('input_scale')
    output_shift = array('output_shift')
    output_scale = array('output_scale')
    allocate (layers(nint(number('layers'))))
    do n = 1, size(layers)
      layers(n)%bias = array(numbered('bias_', n))
      layers(n)%weight = reshape(array(numbered('weight_', n)), &
                                 [length('width_x'), length(numbered('channels_', n - 1)), size(layers(n)%bias)])
    end do

    errors = abs(term(reshape(array('test_input'), [length('x'), length('input')])) &
                 - reshape(array('test_output'), [length('x'), length('output')]))
    call require(all(errors <= spread(array('test_tolerance'), 1, length('x'))), 'the network fails its own test')
    write (error_unit, '(a, es8.2)') 'Test passed. Relative error: ', &
      maxval(errors)/max(maxval(abs(array('test_output'))), tiny(1.0_dp))
  end subroutine

  ! Both the input and the result are (cell, channel), with any number of cells.
  function term(u) result(x)
    real(dp), intent(in) :: u(:, :)
    real(dp), allocatable :: x(:, :)
    integer :: cells, n

    cells = size(u, 1)
    x = (u - spread(input_shift, 1, cells))/spread(input_scale, 1, cells)
    if (square) x = reshape([x, x**2], [cells, 2*size(u, 2)])
    do n = 1, size(layers)
      x = convolved(x, layers(n))
      if (n < size(layers)) x = activated(x)
    end do
    if (difference) x = cshift(x, 1, 1) - x
    x = x*spread(output_scale, 1, cells) + spread(output_shift, 1, cells)
  end function

  function convolved(x, by) result(y)
    real(dp), intent(in) :: x(:, :)
    type(layer), intent(in) :: by
    real(dp) :: y(size(x, 1), size(by%bias))
    integer :: k

    y = spread(by%bias, 1, size(x, 1))
    do k = 1, size(by%weight, 1)
      y = y + matmul(cshift(x, k - 1 - size(by%weight, 1)/2, 1), by%weight(k, :, :))
    end do
  end function

  function activated(x) result(y)
    real(dp), intent(in) :: x(:, :)
    real(dp) :: y(size(x, 1), size(x, 2))

    select case (activation)
    case ('tanh'); y = tanh(x)
    case ('relu'); y = max(x, 0.0_dp)
    case ('gelu'); y = x*(1 + erf(x/sqrt(2.0_dp)))/2
    case ('silu'); y = x*(1 + tanh(x/2))/2
    case default; call require(.false., 'the activation '//activation//' is unknown')
    end select
  end function

  ! The four ways to read the file: an attribute as a number or as text, a dimension, and a variable as one vector.

  real(dp) function number(name)
    character(*), intent(in) :: name
    integer :: count

    call check(nf90_inquire_attribute(file, nf90_global, name, len=count), name)
    call require(count == 1, name//' is not one number')
    call check(nf90_get_att(file, nf90_global, name, number), name)
  end function

  function text(name)
    character(*), intent(in) :: name
    character(:), allocatable :: text
    integer :: count

    call check(nf90_inquire_attribute(file, nf90_global, name, len=count), name)
    allocate (character(count) :: text)
    call check(nf90_get_att(file, nf90_global, name, text), name)
  end function

  integer function length(name)
    character(*), intent(in) :: name
    integer :: id

    call check(nf90_inq_dimid(file, name, id), name)
    call check(nf90_inquire_dimension(file, id, len=length), name)
  end function

  function array(name)
    character(*), intent(in) :: name
    real(dp), allocatable :: array(:)
    integer :: id, rank, axis, axes(nf90_max_var_dims), lengths(nf90_max_var_dims)

    call check(nf90_inq_varid(file, name, id), name)
    call check(nf90_inquire_variable(file, id, ndims=rank, dimids=axes), name)
    do axis = 1, rank
      call check(nf90_inquire_dimension(file, axes(axis), len=lengths(axis)), name)
    end do
    allocate (array(product(lengths(:rank))))
    call check(nf90_get_var(file, id, array, count=lengths(:rank)), name)
  end function

  function numbered(name, n)
    character(*), intent(in) :: name
    integer, intent(in) :: n
    character(len(name) + 9) :: numbered

    write (numbered, '(a, i0)') name, n
  end function

  subroutine check(status, name)
    integer, intent(in) :: status
    character(*), intent(in) :: name

    call require(status == nf90_noerr, trim(name)//': '//trim(nf90_strerror(status)))
  end subroutine

  subroutine require(holds, otherwise)
    logical, intent(in) :: holds
    character(*), intent(in) :: otherwise

    if (holds) return
    write (error_unit, '(2a)') 'error: ', otherwise
    stop 2, quiet=.true.
  end subroutine
end module
